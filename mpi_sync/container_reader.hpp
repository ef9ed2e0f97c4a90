// Reads what the reports will need of a container's files, while the job runs: the names of native frames,
// and the source files. pyxis removes a container as soon as its node's last task has ended.
#pragma once

#include <memory>
#include <vector>

#include "core/load/container_files.hpp"
#include "core/session/pulse.hpp"

namespace gpu_profile {

// It works on a thread of its own, since a large library takes seconds, and a disk may stall.
class ContainerReader {
 public:
  using Container = std::shared_ptr<const ContainerRoot>;

  ContainerReader();

  // The text of a collector_message::frames.
  void read(const Container& container, const std::string& frames);
  void read(const Container& container, const Pulse& pulse);

  // For when a process has hung up. Its container may be a FUSE mount, whose mapped files then fault.
  void let_go(Container container);

  [[nodiscard]] bool is_busy() const;

 private:
  struct Request;
  struct Queue;

  void push(Request request);
  static void work(const std::shared_ptr<Queue>& queue);

  std::shared_ptr<Queue> queue_;
};

}  // namespace gpu_profile
