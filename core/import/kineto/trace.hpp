// The first pass of an import: one trace's events become rows in a draft recording. A draft has the
// trace's own times, since its base time may come last and the job's launch needs all the traces.
// It may also have rows outside the trace's start and end: their times are not valid.
#pragma once

#include <map>
#include <set>
#include <string>

#include "core/import/kineto/collectives.hpp"
#include "core/import/kineto/events.hpp"

namespace gpu_profile::kineto {

using importing::max_span_ns;

struct Trace {
  std::string path;
  std::string draft;
  Header header;
  int64_t start_ns = INT64_MAX, end_ns = INT64_MIN;  // of its events with valid times, on the wall clock
  int pid = 0;
  std::set<uint32_t> devices;
  std::set<uint32_t> memory_devices;  // those whose allocator it has events of
  std::map<uint32_t, std::string> thread_names;
  std::map<uint64_t, ProcessGroup> groups;
  std::vector<int64_t> collective_ends;  // of its first communication kernels, on the wall clock
  std::map<int, int64_t> steps;          // the start of each ProfilerStep#N, in the draft's time
  TraceMeetings meetings;
  bool launches_nccl = true;  // false if it has none of the calls that launched NCCL's kernels
  uint32_t first_correlation = UINT32_MAX, last_correlation = 0;
  uint64_t fingerprint = 0;   // of its GPU work, however that is written
  double input_elements = 0;  // of its matrix products, convolutions and attention, if it has shapes
  uint64_t sized_operators = 0, operators = 0;
  uint64_t untimed = 0;  // events that were left out for want of a valid time
};

// Creates the file `draft`. Throws Refusal for the trace, and other exceptions for the draft.
Trace convert_trace(const std::string& path, const std::string& draft);

}  // namespace gpu_profile::kineto
