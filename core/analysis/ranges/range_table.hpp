// The host's time beside the GPU's, for each range.
#pragma once

#include <map>
#include <unordered_map>

#include "core/analysis/counters/counters.hpp"
#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/ranges/durations.hpp"
#include "core/analysis/ranges/range_tree.hpp"

namespace gpu_profile {

// With the ranges inside it. Times are cut at the window's edges.
struct RangeTimes {
  uint64_t calls = 0;
  Time cpu{0};
  Time gpu{0};       // the union of the GPU work launched in it
  Time gpu_span{0};  // from the first of that work to the last, summed over its calls
  uint64_t kernels = 0;
  uint64_t helper_kernels = 0;  // those of them that a helper thread launched

  RangeTimes& operator+=(const RangeTimes& added);
  void serialize(auto& archive) { archive(calls, cpu, gpu, gpu_span, kernels, helper_kernels); }
};

struct RangeRow {
  RangePath path;  // empty for the work that no range covers
  RangeTimes times;
  std::vector<std::pair<std::string, KernelTotal>> top_kernels;
  CounterValues counters{};
  uint64_t ranks = 1;             // how many ranks the figures are summed over
  DurationHistogram durations{};  // of its calls, each until its GPU work has ended too
};

class RangeSums {
 public:
  RangeSums(const Timeline& outline, const RangeTree& tree);
  // Of the work that starts in `time`, and of the calls that launched it. `whole` gets the same pieces.
  RangeSums(const RangeSums& whole, const IntervalSet& time);

  void add(const Timeline& piece);
  void add_counters(const Timeline& piece, const CounterIntegrator& integrator);

  [[nodiscard]] RangeTimes of_range(Index range) const;
  // Each range is followed by those inside it, in the order in which they first came. The row for no
  // range is last, and is left out if there is no such work.
  std::vector<RangeRow> table(const std::vector<std::string>& names, bool with_durations = false) &&;

 private:
  // The union of work that comes in the order of its starts.
  struct Coverage {
    Time length{0};
    Interval hull{never, -never};
    uint64_t kernels = 0, helper_kernels = 0;

    void add(const Coverage& added);
    [[nodiscard]] bool empty() const { return hull.start == never; }
  };

  [[nodiscard]] const Coverage& work_of(Index range) const { return of_ranges_[places_[range]]; }
  [[nodiscard]] std::optional<Time> host_time(Index range) const;
  void add_run(Index range, Index thread, Coverage run);
  void add_top_kernels(const std::vector<std::string>& names);

  const Timeline& outline_;
  const RangeTree& tree_;
  const std::vector<Slice>& ranges_;
  const RangeSums* whole_ = nullptr;
  const IntervalSet* time_ = nullptr;
  // Most of emit_nvtx's ranges launch nothing, and those share the first, which stays empty.
  std::vector<Index> places_;  // by range
  std::vector<Coverage> of_ranges_{Coverage()};
  // Calls of one range may overlap on the GPU, so their union is taken again for the node.
  std::vector<Coverage> by_node_;
  std::vector<std::unordered_map<Index, KernelTotal>> kernels_;  // by node, then name
  std::vector<RangeRow> rows_;                                   // by node
  std::optional<Time> counter_period_;
};

struct RangeCall {
  std::string name;  // as the program wrote it
  Time start{0};
  RangeTimes times;
  CounterValues counters{};
};

// Each call of the ranges whose name, as written or folded, matches. The timeline has to be whole.
std::vector<RangeCall> range_calls(const Timeline& timeline, const RangeTree& tree, const std::string& glob);

bool range_matches(const Timeline& timeline, const RangeTree& tree, Index range, const std::string& glob);

}  // namespace gpu_profile
