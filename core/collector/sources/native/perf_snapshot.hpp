// Has the kernel copy the registers and the stack of a running thread. That takes a timer's interrupt, but no
// signal, and between two snapshots the timer is off.
#pragma once

#include <vector>

#include "core/base/descriptor.hpp"
#include "core/collector/sources/native/registers.hpp"

struct perf_event_mmap_page;

namespace gpu_profile::unwinding {

struct Snapshot {
  Registers registers;
  std::vector<char> stack;  // from the stack pointer on
};

class PerfSnapshots {
 public:
  // `thread` is one of this process, or 0 for the caller.
  explicit PerfSnapshots(uint32_t thread);
  PerfSnapshots(const PerfSnapshots&) = delete;
  PerfSnapshots& operator=(const PerfSnapshots&) = delete;
  ~PerfSnapshots();

  // The errno with which the kernel refused, or 0. It is ESRCH once the thread has ended.
  [[nodiscard]] int error() const { return error_; }

  // Returns false if the thread did not run soon, or stayed in the kernel where we may not sample.
  bool take(Snapshot& snapshot);

 private:
  [[nodiscard]] bool has_records() const;
  bool read_sample(Snapshot& snapshot) const;
  void copy_out(uint64_t place, void* to, size_t size) const;

  Descriptor event_;
  perf_event_mmap_page* ring_ = nullptr;
  int error_ = 0;
  uint64_t counted_ = 0;  // the nanoseconds that the thread has run while the timer was on
};

}  // namespace gpu_profile::unwinding
