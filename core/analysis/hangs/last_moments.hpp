// How far a rank had got when its recording ended, for the case that the job hung.
#pragma once

#include "core/analysis/ranges/range_tree.hpp"
#include "core/model/communicators.hpp"

namespace gpu_profile {

// A job has hung after no progress for this long, and for this many steps. Healthy steps pause for less.
inline constexpr Time least_hang = 5s;
// Less is enough if the job was killed while it waited for a rank that never entered a call of NCCL.
inline constexpr Time least_absence = 3s;
inline constexpr int least_hang_steps = 10;
// The ranks of a job that is killed end within this of each other. One that ended earlier had left the rest.
inline constexpr Time spread_of_endings = least_hang / 2;
// A sentence names a kernel with this much of its name.
inline constexpr size_t longest_kernel_in_sentence = 60;

struct EnteredCall {
  std::string name;
  Time time{0};
  std::optional<uint64_t> sequence{};  // among the calls of an NCCL communicator
  uint64_t bytes = 0;

  void serialize(auto& archive) { archive(name, time, sequence, bytes); }
};

// The calls of one communicator, or between two of its ranks in one direction.
struct ChannelState {
  uint64_t communicator = 0;
  int peer = -1;
  // One past the numbers of the last call that it made, and of the last whose kernel was seen to finish.
  uint64_t entered = 0, finished = 0;
  std::vector<EnteredCall> calls;  // in order: the last few that finished, and the first after those
  bool lost_count = false;         // its latest call has no number

  void serialize(auto& archive) { archive(communicator, peer, entered, finished, calls, lost_count); }
};

struct LastMoments {
  std::map<uint64_t, ChannelState> channels;
  std::optional<EnteredCall> inside;  // a call of MPI or NCCL that never returned
  Untimed unfinished;                 // what it launched, and was not seen to finish
  Time last_graph_launch = -never;
  Time progressed = -never;       // its last progress
  std::vector<Interval> pauses;   // earlier times without any: the longest few, and the latest
  std::optional<Time> mean_work;  // of its finished kernels and copies
  RangePath range;                // the innermost that was open
  std::string last_act;           // "called cudaDeviceSynchronize"
  Time last_act_time{0};

  void serialize(auto& archive) {
    archive(channels, inside, unfinished, last_graph_launch, progressed, pauses, mean_work, range, last_act,
            last_act_time);
  }
};

// Progress is GPU work that finishes; a launch, copy or synchronisation that returns; a call of NCCL or MPI;
// or a range on a thread that launches work. The ranges of a watchdog or a data loader are none.
class LastMomentsFinder {
 public:
  void add(const Timeline& piece);
  // `timeline` is the whole, or its outline.
  LastMoments find(const Timeline& timeline, const ProcessInfo& process,
                   const CommunicatorRanks& communicator_ranks) &&;

 private:
  // Instants that follow each other closely are joined, so these stay few.
  std::vector<Interval> on_host_, on_gpu_;
  std::vector<bool> launching_threads_;
  Time work_time_{0};
  uint64_t work_count_ = 0;
  Time last_finish_ = -never;
};

}  // namespace gpu_profile
