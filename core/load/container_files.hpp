// The files of the containers that this host's processes run in. Only an agent has any.
#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/descriptor.hpp"

namespace gpu_profile {

// A process's view of the file system, which lasts as long as this does, but for the files that are removed.
class ContainerRoot {
 public:
  // Null if the process has our own view, or is gone. Processes with the same view get the same one.
  static std::shared_ptr<const ContainerRoot> of_process(int pid);

  // Those that somebody holds.
  static std::vector<std::shared_ptr<const ContainerRoot>> all();

  // Under which we reach what the container has at `path`.
  [[nodiscard]] std::string reach(const std::string& path) const;

  // Copies a source file for kept_source, unless the host has that very file at that path.
  void keep_source(const std::string& path) const;

 private:
  Descriptor root_;
  Descriptor mounts_;  // without it, what is mounted below the root goes when the last process ends
};

struct SourceText {
  std::string text;
  time_t modified = 0;
};

// Nothing unless it is a regular file of a size that a person may have written.
std::optional<SourceText> read_source(const std::string& path);

// What a container had at that path. From any thread.
std::optional<SourceText> kept_source(const std::string& path);

}  // namespace gpu_profile
