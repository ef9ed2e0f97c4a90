// The tables of NVTX ranges and of PyTorch's own: the host's time in each, beside that of the GPU work that
// it launched.
#pragma once

#include "core/analysis/pass.hpp"
#include "core/analysis/ranges/range_table.hpp"

namespace gpu_profile {

struct RangeTotal {
  RangeTimes times;
  uint64_t ranks = 0;
  std::pair<Rank, size_t> first_seen{Rank{INT32_MAX}, 0};  // the lowest rank that has it, and its row there
  CounterValues counters{};
  DurationHistogram durations{};

  RangeTotal& operator+=(const RangeTotal& added);
  void serialize(auto& archive) { archive(times, ranks, first_seen, counters, durations); }
};

using RangeTotals = SumsBy<RangePath, RangeTotal>;
struct FrameworkRangeTotals : RangeTotals {};

// "The ranges are: a, b.", or that there are none.
std::string ranges_sentence(const Summary& summary);
// The same of PyTorch's, to follow that; empty if there are none.
std::string framework_ranges_sentence(const Summary& summary);

using RangeCallsByRank = std::map<Rank, std::vector<RangeCall>>;

// A row for each call, and the same with their counters.
Tables range_call_tables(const RangeCallsByRank& calls);

extern const Pass ranges_pass;

}  // namespace gpu_profile
