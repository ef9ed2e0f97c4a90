// One rank's events in the stretches that are replayed, gathered from the pieces of its timeline.
#pragma once

#include "core/analysis/efficiency/speedups.hpp"
#include "core/analysis/host/lines/join.hpp"
#include "core/analysis/pass.hpp"

namespace gpu_profile::replay {

struct Call {
  enum class Role : uint8_t {
    other,  // as a launch is
    copies_and_waits,
    waits_for_copy,
    waits_for_event,
    waits_for_stream,
    waits_for_device,
    allocates,
    frees,
    mpi,
  };

  Interval span;
  Index thread = 0;
  Index name = 0;               // of a call of CUDA
  Index collective = no_index;  // of a call of MPI
  Role role = Role::other;

  [[nodiscard]] std::pair<Time, Index> key() const { return {span.start, thread}; }
};

struct Work {
  Interval span;
  std::pair<Time, Index> launch;  // the key of its call; no thread if that was not recorded
  Index range = 0;                // a node of the range tree
  Index collective = no_index;
  uint32_t stream = 0;
  uint16_t device = 0;
  WorkKind kind = WorkKind::compute;
  bool is_to_gpu = false;
  KernelFault fault = KernelFault::none;
  float if_mended = 1;  // see Node
};

// The time that one sample of the host stands for.
struct SampledActivity {
  Time at{0}, weight{0};
  Activity activity = Activity::code;
  uint64_t line = 0;  // LineTime::own_key
};

struct Events {
  std::vector<Work> work;                // by start: what overlaps the stretch, and one more on either side
  std::vector<Call> calls;               // by key
  std::vector<SampledActivity> samples;  // by time; only between calls that are far apart
};

class EventGatherer {
 public:
  explicit EventGatherer(const RankInput& rank);

  void add(const Timeline& piece, const Speedups& speedups);
  // How many of the stretches later pieces add nothing to.
  [[nodiscard]] size_t complete() const { return first_open_; }
  // Of that stretch of the sample, once.
  Events take(size_t stretch);

 private:
  void add_calls(const Timeline& piece, Index first, Index end, Events& events);
  void add_samples(const Timeline& piece, Index first, Index end, Events& events);
  [[nodiscard]] Work work_of(const Timeline& piece, const GpuWork& work) const;

  const RankInput& rank_;
  std::vector<Events> events_;     // by stretch
  size_t first_open_ = 0;          // those before it are complete
  std::vector<Index> kernels_;     // the collectives that are kernels, by start
  std::vector<Call::Role> roles_;  // by name
  SampleJoin join_;
};

}  // namespace gpu_profile::replay
