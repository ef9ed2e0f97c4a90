// What one process did inside the window. Times are on the job's common clock.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/analysis/intervals.hpp"

namespace gpu_profile {

enum class WorkKind : uint8_t { compute, communication, copy };

struct GpuWork {
  Interval span;  // whole, also where it reaches past the window
  uint32_t name;  // of a kernel, in Timeline::kernel_names
  uint16_t device;
  WorkKind kind;
  bool finished;
};

struct Timeline {
  std::vector<std::string> kernel_names;  // demangled; no two are equal
  std::vector<GpuWork> work;              // by start
  std::vector<Interval> mpi_calls;
  uint64_t never_started = 0;  // launched, but not running yet when the recording ended
};

}  // namespace gpu_profile
