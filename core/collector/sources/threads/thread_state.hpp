// What a thread is doing, as the kernel tells it in /proc.
#pragma once

#include <array>
#include <string>

#include "core/base/descriptor.hpp"
#include "core/collector/sources/stacks/thread_look.hpp"
#include "core/collector/sources/threads/remote_memory.hpp"

namespace gpu_profile {

struct SeenState {
  recording::ThreadState state = recording::ThreadState::unknown;
  std::string object{};  // see recording::ThreadSample::object
  std::optional<BlockedAt> blocked{};
  uint64_t futex = 0;  // the address that it waits on
};

// From the text of a thread's file `syscall`. `folder` is the thread's in /proc, and `memory` its process's.
// A socket is "socket:[INODE]", and its descriptor is left in `descriptor`.
SeenState state_in_call(std::string_view text, const std::string& folder, const RemoteMemory& memory,
                        int& descriptor);

// One thread's files.
class ThreadFiles {
 public:
  ThreadFiles(int process, uint32_t thread);

  // That saves most of the time of a look. Only for a thread of ours with descriptors of its own.
  void keep_open(bool keeps);

  // Where `syscall` cannot be read, only running and waiting for a disk are told from the rest.
  SeenState state(const RemoteMemory& memory, bool may_ask_socket);
  // How long it has waited for a CPU in all.
  std::optional<Time> time_queued();
  [[nodiscard]] bool tells_calls() { return !read("syscall", call_file_).empty(); }
  [[nodiscard]] std::string name() const;

 private:
  // The start of the file, until the next call.
  std::string_view read(const char* name, Descriptor& file);

  const int process_;
  const std::string folder_;
  bool keeps_open_ = false;
  Descriptor call_file_, times_file_;
  std::array<char, 200> text_{};
  std::string socket_, peer_;  // the latest that was asked
};

// Nothing if the thread of this process, or that other process, has ended. These need no /proc.
std::optional<Time> cpu_time_of_thread(uint32_t thread);
std::optional<Time> cpu_time_of_process(int process);

// Turns growing totals into ThreadSample's `ran` and `queued`.
class CpuShares {
 public:
  // `most` is how many tenths the two can be together.
  void take(Time now, Time ran, Time queued, uint32_t most, recording::ThreadSample& sample);

 private:
  Time taken_ = never, ran_{0}, queued_{0};
  double ran_over_ = 0, queued_over_ = 0;  // in tenths, so that the sums come out right
};

}  // namespace gpu_profile
