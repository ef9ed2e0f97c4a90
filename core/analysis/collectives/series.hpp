// Communication kernels that no numbered call identifies. A GPU's kernels of one operation are a series.
// Series that end their kernels together are a group, in which the kernels meet in order. The groups are
// found from a short sample of each series, so that little goes to the root.
#pragma once

#include <map>

#include "core/analysis/collectives/matching.hpp"
#include "core/model/inventory.hpp"

namespace gpu_profile {

struct Collectives;

struct KernelSeries {
  struct Kernel {
    Index collective = 0;
    bool finished = true;
    int64_t step = 0;  // the N of the last ProfilerStep#N before its launch
  };
  uint64_t kind = 0;  // equal for all series that could meet
  uint16_t device = 0;
  bool stays_on_node = false;
  bool has_steps = false;
  std::vector<Kernel> kernels{};  // by start
};

// What all series of a kind have in common.
struct CommonStretch {
  Interval ends{-never, never};
  int64_t first_step = INT64_MIN, last_step = INT64_MAX;

  void add(const CommonStretch& other);
  void serialize(auto& archive) { archive(ends, first_step, last_step); }
};
using CommonStretches = std::map<uint64_t, CommonStretch>;  // by kind

struct SeriesSample {
  // Kernels that follow each other. The first has the place `first` in the series.
  struct Run {
    int64_t first = 0;
    std::vector<Interval> spans;

    void serialize(auto& archive) { archive(first, spans); }
  };
  uint64_t scope = 0;  // only series of one scope are compared
  uint64_t host = 0;   // 0 if it is not known whose clock the times are from
  int rank = 0;
  uint16_t device = 0;
  bool has_steps = false;
  int64_t count = 0;
  Interval ends;  // of its first and its last kernel
  Run by_time;    // from the middle of the common stretch
  // Without measured clocks: from the start of one step, or from the middle of the series. Runs with the same
  // `order` should be the same meetings.
  Run by_order;
  uint64_t order = 0;

  void serialize(auto& archive) {
    archive(scope, host, rank, device, has_steps, count, ends, by_time, by_order, order);
  }
};

struct SeriesPlace {
  uint64_t group = 0;         // 0 if it meets no other
  uint64_t communicator = 0;  // equal for all groups of the same GPUs
  int64_t origin = 0;         // the kernels at this place in each series meet
  bool by_steps = false;      // each step is counted by itself

  void serialize(auto& archive) { archive(group, communicator, origin, by_steps); }
};

struct SeriesOwner {
  Collectives* collectives = nullptr;
  const ProcessInfo* process = nullptr;
  Rank rank{};
  uint64_t program = 0;  // the ranks of different programs never meet
};

void add_stretches(const Collectives& collectives, CommonStretches& stretches);

SeriesSample sample_of_series(const KernelSeries& series, const SeriesOwner& owner,
                              const CommonStretch& common, bool measured_clocks);

// For each sample of the job. `clock_error` is nothing without measured clocks.
std::vector<SeriesPlace> find_series_groups(const std::vector<SeriesSample>& samples,
                                            std::optional<Time> clock_error);

// Adds the series' arrivals, and gives its collectives their communicator.
void place_series(const KernelSeries& series, const SeriesPlace& place, Index process, bool measured_clocks,
                  Collectives& collectives);

}  // namespace gpu_profile
