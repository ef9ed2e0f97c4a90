// What the agents tell the first of them about their processes. Times are on the job's common clock.
#pragma once

#include <map>

#include "core/watch/pace_judge.hpp"

namespace gpu_profile {

// Its agent's index, and its pid.
using WatchedId = std::pair<int, int>;

// Samples with the same line of the user's and the same activity have the same key on all nodes. 0 is none.
using LineKey = uint64_t;

// A line that took some time in a step.
struct TimeAtLine {
  // How much it says that a process was there while others were elsewhere. A higher one says more.
  enum class Weight : uint8_t { waits, in_framework, own_code, known_activity };

  LineKey key = 0;
  Time time{0}, usually{0};
  Weight weight = Weight::waits;
  recording::ThreadState state = recording::ThreadState::unknown;
  bool collects_garbage = false;

  void serialize(auto& archive) { archive(key, time, usually, weight, state, collects_garbage); }
};

struct SeenStall {
  uint64_t step = 0;
  Interval span{};  // of the step
  Time lost{0};
  Time waited{0};  // for the GPU, beyond the usual
  bool has_gpu_work = false;
  TimeAtLine line{};

  void serialize(auto& archive) { archive(step, span, lost, waited, has_gpu_work, line); }
};

struct SeenArrival {
  Arrival call{};
  bool is_last = false;  // of its step, or else the first
  Time waited{0};        // in that step

  void serialize(auto& archive) { archive(call.communicator, call.sequence, call.at, is_last, waited); }
};

// Memory that grows steadily, and will not last.
struct MemoryForecast {
  Time since{0};
  double bytes_per_second = 0;
  uint64_t room = 0;
  bool is_of_allocator = false;  // or else of all that the GPU holds

  void serialize(auto& archive) { archive(since, bytes_per_second, room, is_of_allocator); }
};

struct GpuFault {
  Time since{0};
  std::string uuid;
  uint32_t index = 0;
  std::string text;  // completes "The GPU ..."

  void serialize(auto& archive) { archive(since, uuid, index, text); }
};

// Its calls are counted only from when a process starts CUDA, so the counts of two ranks may be some calls
// apart.
inline bool is_of_mpi(const std::string& call) {
  return call.starts_with("MPI_");
}

inline constexpr size_t most_busy_lines = 3;

// Each replaces the one before.
struct MemberState {
  Time at{0};
  bool has_ended = false;
  Vitals vitals{};  // with `entered` only once it makes no progress
  std::optional<Pace> pace{}, usual{};
  std::optional<Time> backlog{};
  std::optional<double> left_by_tracing{}, mean_use_percent{};
  std::vector<SlowSpell> spells{};
  TimeAtLine grown_line{};               // in the last of the spells
  std::vector<TimeAtLine> busy_lines{};  // the few at which its latest steps spent most, other than waiting
  std::optional<MemoryForecast> memory{};
  std::optional<GpuFault> slowing{}, damage{};  // of its GPUs; only the first can end
  bool uses_collectives = false, uses_mpi = false;

  void serialize(auto& archive) {
    archive(at, has_ended, vitals, pace, usual, backlog, left_by_tracing, mean_use_percent, spells,
            grown_line, busy_lines, memory, slowing, damage, uses_collectives, uses_mpi);
  }
};

using KindOfGpuFault = std::optional<GpuFault> MemberState::*;

struct ProcessNews {
  WatchedId id{};
  std::string identity{};  // a collector_message::identity, encoded; empty unless it has changed
  MemberState state{};
  // These are the ones since the last news. Only one process of a node has steps.
  std::vector<PulsedStep> steps{};
  std::vector<SeenStall> stalls{};
  std::vector<SeenArrival> arrivals{};

  void serialize(auto& archive) { archive(id, identity, state, steps, stalls, arrivals); }
};

struct WatchNews {
  std::vector<ProcessNews> processes{};
  // A stack for each line that they mention, unless its node has sent that a moment ago.
  std::map<LineKey, PulsedStack> stacks{};

  void add(WatchNews other) {
    std::ranges::move(other.processes, std::back_inserter(processes));
    stacks.merge(other.stacks);
  }
  void serialize(auto& archive) { archive(processes, stacks); }
};

// How often a node sends its news. It grows with the job, so that the first agent hears from at most 500
// nodes in a second.
inline Time news_period(int nodes) {
  return std::max<Time>(pulse_period, nodes * 2ms);
}

// A node sends a line's stack again after this long, so the first agent may forget one that is far older.
inline constexpr Time stack_resend_period = 1min;

void serialize(auto& archive, PulsedStep& step) {
  archive(step.number, step.count, step.end, step.length, step.waited, step.launches, step.is_traced);
}

}  // namespace gpu_profile
