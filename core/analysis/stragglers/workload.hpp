// What a rank was given to do, to tell a slow GPU from more work, and to find the ranks that are alike.
#pragma once

#include "core/analysis/collectives/collectives.hpp"
#include "core/analysis/kernels/pass.hpp"
#include "core/model/step_grid.hpp"

namespace gpu_profile {

// What a kernel's time depends on: products on the clock, attention on the lengths of sequences, and the
// optimizer on the weights alone.
enum class KernelUse : uint8_t { other, product, attention, optimizer };

// A kernel with one launch configuration.
struct ConfigTotal {
  KernelTotal sum;
  uint32_t name = 0;  // a hash
  KernelUse use = KernelUse::other;

  void serialize(auto& archive) { archive(sum, name, use); }
};

struct CellWork {
  uint64_t threads = 0;  // of all computing kernels; one with no launch size counts as one
  Time fixed{0};         // in the optimizer's kernels

  void serialize(auto& archive) { archive(threads, fixed); }
};

// The matched collectives of one communicator.
struct MatchedTraffic {
  uint64_t communicator = 0, calls = 0, bytes = 0;
  Time transfer{0};

  void serialize(auto& archive) { archive(communicator, calls, bytes, transfer); }
};

// Over the grid's compared cells.
struct Workload {
  // The costliest computing kernels, by a hash of their name and launch configuration.
  std::map<uint64_t, ConfigTotal> configs{};
  std::vector<CellWork> cells{};                // for each of the grid's
  std::vector<MatchedTraffic> communicators{};  // the one with the most bytes first
  uint64_t role = 0;                            // a hash of the names of the kernels that every step has
  uint64_t fixed_threads = 0;                   // of the optimizer's kernels
  uint64_t copied_bytes = 0;
  uint64_t bus_bytes = 0;
  uint64_t collectives = 0;
  uint64_t doubtful = 0;   // those of them that are not matched, or only by their order
  bool has_sizes = false;  // of its launches, which some traces lack
  bool sends = false;      // to single ranks, as the stages of a pipeline do

  void serialize(auto& archive) {
    archive(configs, cells, communicators, role, fixed_threads, copied_bytes, bus_bytes, collectives,
            doubtful, has_sizes, sends);
  }
};

class WorkloadSums {
 public:
  explicit WorkloadSums(const StepGrid& grid) : grid_(grid), cells_(grid.cells()) {}

  void add(const Timeline& piece);
  Workload finish(const Timeline& last_piece, const Collectives& collectives) &&;

 private:
  const StepGrid& grid_;
  std::vector<ConfigTotal> by_config_;
  std::map<Index, ConfigTotal> by_name_;  // with no sums
  std::vector<CellWork> cells_;
};

// The time of the kernels that two ranks both ran, with the same launch sizes.
struct CommonTime {
  Time own{0}, other{0};

  [[nodiscard]] Time slower() const { return own - other; }
  [[nodiscard]] double slowdown() const { return ratio(slower(), other); }
};

struct WorkloadDifference {
  CommonTime all;
  std::map<KernelUse, CommonTime> by_use;
  std::map<uint32_t, CommonTime> by_name;
};

WorkloadDifference compare_workloads(const Workload& own, const Workload& other);

}  // namespace gpu_profile
