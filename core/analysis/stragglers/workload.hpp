// What a rank was given to do, to tell a slow GPU from more work, and to find the ranks that are alike.
#pragma once

#include "core/analysis/collectives/collectives.hpp"
#include "core/analysis/kernels/pass.hpp"
#include "core/model/step_grid.hpp"

namespace gpu_profile {

struct Workload {
  // The costliest computing kernels, by a hash of their name and launch configuration.
  std::map<uint64_t, KernelTotal> configs;
  std::map<uint64_t, KernelTotal> transfers;  // of the matched collectives, by communicator
  uint64_t role = 0;                          // a hash of the names of the kernels that every step has
  uint64_t threads = 0;                       // of all computing kernels
  uint64_t copied_bytes = 0;
  uint64_t bus_bytes = 0;
  uint64_t collectives = 0;
  bool has_sizes = false;  // of its launches, which some traces lack
  bool sends = false;      // to single ranks, as the stages of a pipeline do

  void serialize(auto& archive) {
    archive(configs, transfers, role, threads, copied_bytes, bus_bytes, collectives, has_sizes, sends);
  }
};

// Adds a piece's work in the grid's steady steps.
void add_steady_work(const Timeline& piece, const StepGrid& grid, std::vector<KernelTotal>& by_config);

// From those sums, and the last piece.
Workload workload_of(const Timeline& timeline, const std::vector<KernelTotal>& by_config,
                     const Collectives& collectives, const StepGrid& grid);

struct WorkloadDifference {
  Time slower{0};     // how much longer the kernels that both ran took
  Time common{0};     // what those took on the other rank
  Time different{0};  // the time of the kernels that only one of them ran
};

WorkloadDifference compare_workloads(const Workload& own, const Workload& other);

}  // namespace gpu_profile
