// What the agents know of a whole run without tracing it. Its size is bounded, however long the job runs.
// Times are on the job's common clock, from its launch.
#pragma once

#include "core/model/inventory.hpp"
#include "core/session/pulse.hpp"

namespace gpu_profile {

enum class AlertKind : uint8_t { hang, slowdown, straggler, memory, hardware };
inline constexpr std::array alert_kind_names{"hang", "slowdown", "straggler", "memory", "hardware"};

inline const char* name_of(AlertKind kind) {
  return alert_kind_names.at(static_cast<size_t>(kind));
}

// Where some ranks stood.
struct RanksAt {
  std::vector<Rank> ranks;
  Stack stack;

  void serialize(auto& archive) { archive(ranks, stack); }
};

struct Alert {
  AlertKind kind = AlertKind::hang;
  Time at{0};                                // when it was raised
  Time since{0};                             // when its cause began
  std::vector<Rank> ranks{};                 // those that it blames; none if it is about the whole job
  std::vector<std::string> hosts{}, gpus{};  // theirs, the GPUs by UUID; at most 64 of each
  std::string text{};
  std::optional<Where> where{};
  std::vector<RanksAt> stacks{};  // of a hang: those of the blamed ranks, and then that of the most who wait
  std::optional<Time> ended{};
  std::string end_text{};
  std::string standstill{};  // of a hang: the sentences of its text that say who waits for whom

  void serialize(auto& archive) {
    archive(kind, at, since, ranks, hosts, gpus, text, where, stacks, ended, end_text, standstill);
  }
};

// Steps in a row. The latest have one each, and the older they are the more share one.
struct StepStretch {
  uint64_t first = 0, count = 0;
  Time start{0};
  Time length{0}, waited{0};  // sums; see PulsedStep
  Time shortest{0}, longest{0};
  uint64_t traced = 0;  // how many of them

  void append(const StepStretch& next) {
    count += next.count;
    length += next.length;
    waited += next.waited;
    shortest = std::min(shortest, next.shortest);
    longest = std::max(longest, next.longest);
    traced += next.traced;
  }
  void serialize(auto& archive) { archive(first, count, start, length, waited, shortest, longest, traced); }
};

// The steps that took far longer than usual, and for the same line.
struct WatchedStalls {
  // Where the rank was that waited least for its GPU. It is empty if the samples do not tell.
  PulsedStack stack{};
  recording::ThreadState state = recording::ThreadState::unknown;
  bool collects_garbage = false;
  bool has_gpu_work = false;   // it launched far more than in a usual step, as in an evaluation
  bool waits_for_gpu = false;  // so did all ranks, and the line is only where they waited
  std::vector<Rank> ranks{};   // the first few that others waited for; none if all stalled alike
  uint64_t count = 0;
  Time lost{0}, longest{0};  // beyond the usual step
  uint64_t first_step = 0, last_step = 0;
  Time first_at{0}, last_at{0};

  void serialize(auto& archive) {
    archive(stack, state, collects_garbage, has_gpu_work, waits_for_gpu, ranks, count, lost, longest,
            first_step, last_step, first_at, last_at);
  }
};

// A step without its stalls.
struct Pace {
  Time length{0}, waited{0};
  double launches = 0;
  std::optional<uint32_t> sm_clock_mhz{};

  void serialize(auto& archive) { archive(length, waited, launches, sm_clock_mhz); }
};

// A line whose time in a step has grown by more than the samples' chance allows.
struct GrownLine {
  PulsedStack stack;
  Time before{0}, after{0};
  bool waits_for_gpu = false;

  void serialize(auto& archive) { archive(stack, before, after, waits_for_gpu); }
};

// What changed when the steps became slower. The figures are those of the rank whose own time grew most.
struct Slowdown {
  uint64_t step = 0;  // about the first slow one
  Time since{0};
  std::optional<Time> ended{};
  std::optional<Rank> rank{};  // nothing unless the others wait for it
  Pace before{}, after{};      // what tracing has added is taken out
  std::optional<GrownLine> line{};
  uint32_t window = 0;  // the one that it opened, if any

  void serialize(auto& archive) { archive(step, since, ended, rank, before, after, line, window); }
};

struct WatchedRank {
  std::optional<Rank> rank{};  // nothing where the processes cannot be numbered
  std::string host;
  int pid = 0;
  bool has_ended = false;
  uint64_t steps = 0;
  std::optional<Pace> pace{};  // of its latest steps
  // How long after the others it has lately entered its collectives.
  std::optional<Time> lateness{};
  std::optional<AllocatorTotals> allocator{};  // `highest` is of the whole run
  std::vector<GpuState> gpus{};
  std::optional<double> mean_use_percent{};  // of its GPUs, since the start-up

  void serialize(auto& archive) {
    archive(rank, host, pid, has_ended, steps, pace, lateness, allocator, gpus, mean_use_percent);
  }
};

enum class RunState : uint8_t {
  starting,  // no step has ended yet
  running,
  idle,    // it makes no progress, and nothing says that it should
  paused,  // it makes no progress, and is busy on the host, as for a checkpoint
  hung,
  unknown,  // there is no sign of progress to go by
  ended,
};
inline constexpr std::array run_state_names{"starting", "running", "idle", "paused",
                                            "hung",     "unknown", "ended"};

struct RunWatch {
  Time until{0};  // the moment that it describes
  RunState state = RunState::starting;
  std::optional<Time> progressed{};  // the latest of any rank

  // The job's steps are those of one rank.
  StepSign sign = StepSign::none;
  std::string step_name{};
  uint64_t steps = 0;
  std::optional<Time> step_length{};   // of the latest steps, without their stalls
  std::optional<Time> usual_length{};  // of the run before any slowdown
  std::vector<StepStretch> history{};  // in order, and at most 2,048
  // How many times as long a step has been since CUPTI first traced, once that is known.
  std::optional<double> left_by_tracing{};

  std::vector<WatchedStalls> stalls{};  // the costliest first, and at most 32
  std::vector<Slowdown> slowdowns{};    // the latest 32
  std::vector<Alert> alerts{};          // the latest 256, and all that have not ended
  std::array<uint64_t, alert_kind_names.size()> alerts_raised{};
  std::vector<WatchedRank> ranks{};

  void serialize(auto& archive) {
    archive(until, state, progressed, sign, step_name, steps, step_length, usual_length, history,
            left_by_tracing, stalls, slowdowns, alerts, ranks);
    for (uint64_t& raised : alerts_raised) archive(raised);
  }
};

}  // namespace gpu_profile
