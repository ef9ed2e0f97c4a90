// How the processes that build one profile's reports pass results to each other. The agents do it
// over MPI; `gpu-profile report` is a group of one.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace gpu_profile {

// Every member makes the same calls in the same order. They throw if another member does not.
class Exchange {
 public:
  using Combine = std::function<std::string(std::string, std::string)>;

  virtual ~Exchange() = default;

  [[nodiscard]] virtual bool is_root() const = 0;
  [[nodiscard]] virtual size_t size() const = 0;

  // Returns every member's bytes, in their order, at the root, and nothing elsewhere.
  virtual std::vector<std::string> gather(std::string bytes) = 0;

  // Returns all members' bytes, combined two at a time, at the root.
  virtual std::string reduce(std::string bytes, const Combine& combine) = 0;

  // Returns the root's bytes everywhere.
  virtual std::string broadcast(std::string bytes) = 0;

  // Takes a parcel for each member at the root, and returns this member's.
  virtual std::string scatter(std::vector<std::string> parcels) = 0;

  // Takes a parcel for each member, and returns the one from each.
  virtual std::vector<std::string> all_to_all(std::vector<std::string> parcels) = 0;
};

// Returns the first of the members' errors that is not empty, at the root.
inline std::string first_error(Exchange& exchange, std::string error) {
  return exchange.reduce(std::move(error), [](const std::string& one, const std::string& other) {
    return one.empty() ? other : one;
  });
}

class LocalExchange final : public Exchange {
 public:
  [[nodiscard]] bool is_root() const override { return true; }
  [[nodiscard]] size_t size() const override { return 1; }
  std::vector<std::string> gather(std::string bytes) override { return {std::move(bytes)}; }
  std::string reduce(std::string bytes, const Combine& /*combine*/) override { return bytes; }
  std::string broadcast(std::string bytes) override { return bytes; }
  std::string scatter(std::vector<std::string> parcels) override { return std::move(parcels.at(0)); }
  std::vector<std::string> all_to_all(std::vector<std::string> parcels) override { return parcels; }
};

}  // namespace gpu_profile
