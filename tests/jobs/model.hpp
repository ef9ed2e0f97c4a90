// A model of a training job that is data, tensor and pipeline parallel, worked out event by event.
// It writes the recordings that such a job would leave, for any number of ranks and with no GPU.
//
// Each step loads a batch, runs its micro-batches one forward, one backward (with grouped sends and
// receives between the stages, and an all-reduce in each layer among the tensor-parallel ranks),
// all-reduces the gradients in buckets beside the last backward pass, and runs the optimizer. A layer may
// have experts, between two all-to-alls. Around the steps it may start up, evaluate and stall, as real jobs
// do.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/fields.hpp"

namespace jobs {

using gpu_profile::Time;
using namespace std::chrono_literals;

// What the recordings show of how much work a kernel has.
enum class Sizes : uint8_t {
  follow_work,
  fixed,  // as with packed sequences, or kernels that always fill the GPU
  none,   // as in some converted traces
};

struct Job {
  int data = 2, tensor = 1, stages = 1;
  int steps = 40;
  int layers = 3;
  int pieces = 1;  // each computing kernel is recorded as this many, for large recordings from a small model
  double noise = 0.02;  // the standard deviation of every duration, as a share of it
  bool nvtx = true;
  bool measured_clocks = true;
  Time clock_miss{0};  // all hosts but the first seem later by this, which the bound on their clocks covers
  Time window_start{0};
  gpu_profile::Fields options{};  // by their names, as if the job had been given them
  uint64_t seed = 1;

  // What real jobs do besides, on all ranks.
  Time start_up{0};          // it makes its weights and compiles for this long
  int accumulation = 1;      // micro-batches for each stage's one
  int evaluate_every = 0;    // after every Nth step,
  int evaluation = 10;       // it runs this many forward passes
  int stall_every = 0;       // after every Nth step,
  Time stall{0};             // the host pauses for this long
  Time drift{0};             // loading takes this much longer in the last step than in the first
  double batch_spread = 0;   // the standard deviation of the logarithm of a step's batch size
  double uneven = 0;         // and of that of each replica's part of it
  double uneven_passes = 0;  // and of that of each micro-batch
  double long_tail = 0;      // the share of the steps in which a host has a hiccup, of a heavy-tailed length

  // Empty for none, or:
  //   "host", "copies", "network"  the slow rank loads, copies or transfers for longer
  //   "gpu"        all of its kernels take longer
  //   "imbalance"  its replica, in all stages, has larger batches, which leave the optimizer alone
  //   "stage"      its stage has more to compute
  //   "batches"    the replicas' batches vary from step to step, by half of the delay as standard deviation
  //   "experts"    its experts get more tokens, or with -1 another rank's in each layer
  std::string cause{};
  int slow_rank = 0;     // -1: another in each step
  int slow_ranks = 1;    // this many, from that one on
  bool all_but = false;  // all the others are the slow ones
  Time delay{0};         // in each step
  int every = 1;         // only in every Nth step
  // With the same random draws, the advice is followed: the delay is gone, or the work is spread evenly.
  bool cured = false;

  Sizes sizes = Sizes::follow_work;
  bool experts = false;  // each layer has them, over the data-parallel ranks; implied by that cause
  bool gauges = false;   // NVML's clocks are recorded, and show a slow GPU as a hot one
  int ranks_on_gpu = 1;  // this many have the same UUID
  std::string gpu_name = "Modelled GPU";

  [[nodiscard]] int ranks() const { return data * tensor * stages; }
  [[nodiscard]] bool has_experts() const { return experts || cause == "experts"; }
  [[nodiscard]] int replica_of(int rank) const { return rank / tensor % data; }
  [[nodiscard]] int stage_of(int rank) const { return rank / (data * tensor); }
};

struct Transfer {
  const char* call;
  uint64_t communicator, sequence, bytes;
  int peer;
  std::pair<int, int> first_members;
  size_t size;
};

// One thing that a rank's host does.
struct Action {
  enum Kind : uint8_t { push, pop, pause, copy, kernel, communicate, synchronise } kind;
  std::string name{};
  Time duration{0};
  uint32_t grid = 1;
  bool beside_compute = false;  // on the stream of the gradients
  bool joins_streams = false;
  std::vector<Transfer> transfers{};
  Time slows_all{0};    // what it adds to the transfer of every member
  double slowdown = 1;  // of the GPU, in the step that it ends
  Time called{0}, start{0}, end{0};
};

// By rank, with the times filled in.
std::vector<std::vector<Action>> run_job(const Job& job);
std::vector<std::vector<Action>> run_programs(std::vector<std::vector<Action>> programs);

// Eight ranks to a host, whose clocks are far apart.
void write_recordings(const Job& job, const std::string& folder);

struct Membership {
  uint64_t id;
  std::vector<int> members;
};
// The world, and the rank's tensor, data and pipeline groups, which are split from it; then its
// experts' group, if there are experts.
std::vector<Membership> communicators_of(const Job& job, int rank);

// Of other programs than the job's own, which have been run. A rank's first communicator is the world.
void write_recordings(const Job& job, const std::vector<std::vector<Action>>& programs,
                      const std::function<std::vector<Membership>(int rank)>& communicators,
                      const std::string& folder);

}  // namespace jobs
