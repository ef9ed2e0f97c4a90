// From the lines of some idle time to its reason, its place and its advice.
#pragma once

#include "core/analysis/host/lines/place.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

struct Explanation {
  std::string reason{};  // empty if the samples do not decide
  std::optional<Where> where{};
  // Whole sentences on what the host does then and what to do about it; or on why that is not known. It is
  // empty for a rank that has no samples.
  std::string text{};

  void give_to(Finding& finding) const {
    finding.reason = reason;
    finding.where = where;
  }
};

// `rank` is one of those that the lines are of. `has_samples` tells whether that was sampled at all.
Explanation explain_lines(const Lines& lines, const LineBook& book, const RankSummary& rank,
                          bool has_samples);

// Completes "The host ...", and may change the place's `where`. Empty for code whose place is not known.
std::string what_and_advice(Activity activity, Place& place, const RankSummary& rank);

// "Only 2 samples fell into that time, ...".
std::string too_few_samples(uint64_t samples);

}  // namespace gpu_profile
