// How the processes that build one profile's reports pass results to each other. The agents do it
// over MPI; `gpu-profile report` is a group of one.
#pragma once

#include <string>
#include <vector>

namespace gpu_profile {

// Every member makes the same calls in the same order. They throw if another member does not.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual bool is_root() const = 0;

  // Returns every member's bytes at the root, and nothing elsewhere.
  virtual std::vector<std::string> gather(std::string bytes) = 0;

  // Returns the root's bytes everywhere.
  virtual std::string broadcast(std::string bytes) = 0;
};

class Alone final : public Exchange {
 public:
  [[nodiscard]] bool is_root() const override { return true; }
  std::vector<std::string> gather(std::string bytes) override { return {std::move(bytes)}; }
  std::string broadcast(std::string bytes) override { return bytes; }
};

}  // namespace gpu_profile
