// Reads the C, C++ and Fortran stacks of this process's threads from the side.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/collector/sources/stacks/thread_look.hpp"

namespace gpu_profile {

// For one thread of ours. It opens its descriptors only in `look`, so they are in that thread's table, and
// none is taken along from cuInit. They need no closing in the child of a fork.
//
// What a sandbox forbids gives empty stacks, and the source of call sites tells the user about it.
class NativeStacks {
 public:
  NativeStacks();
  NativeStacks(const NativeStacks&) = delete;
  NativeStacks& operator=(const NativeStacks&) = delete;
  ~NativeStacks();

  // The thread's stack now, the outermost frame first; empty if it cannot be had. With no `blocked`, the
  // thread is taken to be running, and this waits for up to a millisecond or two for the kernel's sample.
  std::vector<SeenFrame> look(uint32_t thread, std::optional<BlockedAt> blocked);

  // Whether the stack of the latest look lacks its outer frames.
  [[nodiscard]] bool was_cut() const;

  // To be called when a thread has ended, since its id may be used again.
  void forget(uint32_t thread);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace gpu_profile
