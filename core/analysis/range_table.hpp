// The host's time beside the GPU's, for each range.
#pragma once

#include <map>

#include "core/analysis/counters.hpp"
#include "core/analysis/range_tree.hpp"

namespace gpu_profile {

struct KernelTotal {
  uint64_t calls = 0;
  Time total{0};

  KernelTotal& operator+=(const KernelTotal& added) {
    calls += added.calls;
    total += added.total;
    return *this;
  }
  void serialize(auto& archive) { archive(calls, total); }
};

// By demangled name.
using KernelTotals = std::map<std::string, KernelTotal>;

std::vector<std::pair<std::string, KernelTotal>> costliest_first(const KernelTotals& kernels);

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
};

// Each range is followed by those inside it, in the order in which they first came. The row for no
// range is last, and is left out if there is no such work.
std::vector<RangeRow> range_table(const Timeline& timeline, const RangeTree& tree);

struct RangeCall {
  std::string name;  // as the program wrote it
  Time start{0};
  RangeTimes times;
  CounterValues counters{};
};

// Each call of the ranges whose name, as written or folded, matches.
std::vector<RangeCall> range_calls(const Timeline& timeline, const RangeTree& tree, const std::string& glob);

bool range_matches(const Timeline& timeline, const RangeTree& tree, Index range, const std::string& glob);

}  // namespace gpu_profile
