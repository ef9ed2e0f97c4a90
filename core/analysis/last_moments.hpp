// How far a rank had got when its recording ended, for the case that the job hung.
#pragma once

#include "core/analysis/communicators.hpp"
#include "core/analysis/range_tree.hpp"

namespace gpu_profile {

struct EnteredCall {
  uint64_t sequence = 0;
  std::string name;
  uint64_t bytes = 0;
  Time time{0};

  void serialize(auto& archive) { archive(sequence, name, bytes, time); }
};

// The calls of one communicator, or between two of its ranks in one direction.
struct ChannelState {
  uint64_t communicator = 0;
  int peer = -1;
  // One past the numbers of the last call that it made, and of the last whose kernel finished.
  uint64_t entered = 0, finished = 0;
  std::vector<EnteredCall> pending;  // the first few after that

  void serialize(auto& archive) { archive(communicator, peer, entered, finished, pending); }
};

struct LastMoments {
  std::map<uint64_t, ChannelState> channels;
  std::optional<EnteredCall> in_mpi;  // a call of MPI that never returned
  Time progressed{0};                 // the end of its last finished GPU work
  bool comm_kernel_runs = false;      // one was seen running, and never to finish
  RangePath range;                    // the innermost that was open
  std::string last_act;               // "called cudaDeviceSynchronize"
  Time last_act_time{0};

  void serialize(auto& archive) {
    archive(channels, in_mpi, progressed, comm_kernel_runs, range, last_act, last_act_time);
  }
};

LastMoments last_moments_of(const Timeline& timeline, const Seats& seats);

}  // namespace gpu_profile
