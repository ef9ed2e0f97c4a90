#include "core/analysis/steps/requests.hpp"

namespace gpu_profile {
namespace {

// Reading a prompt takes at least this many times the threads of the next few tokens.
constexpr uint64_t prefill_over_decode = 3;
constexpr size_t tokens_compared = 3;
// Decoding is even from token to token: this many are within a quarter of the next. Batches of random sizes
// are not.
constexpr Percent least_even_tokens{70}, most_change_of_tokens{25};
// A shorter gap is the host's own work between two iterations.
constexpr Time shortest_wait = 2ms;
// A program that generates text waits for requests if it pauses before this many prompts, for this much of
// its time.
constexpr size_t least_waits_before_prompts = 2;
constexpr Percent least_waiting_before_prompts{2};
// Any other needs more evidence: many pauses that take much of the time, and whose quartiles are far apart. A
// slow loader takes about as long each time.
constexpr size_t least_uneven_waits = 8;
constexpr Percent least_uneven_waiting{20}, least_spread_of_waits{250};

// Returns whether there are any.
bool mark_prefills(std::vector<Step>& steps) {
  std::vector<size_t> prefills;
  size_t even = 0;
  for (size_t step = 0; step + 1 < steps.size(); ++step) {
    std::vector<uint64_t> next;
    for (size_t later = step + 1; later < std::min(steps.size(), step + 1 + tokens_compared); ++later)
      next.push_back(steps[later].threads);
    const uint64_t own = steps[step].threads, usual = median(next);
    if (usual > 0 && own >= prefill_over_decode * usual) prefills.push_back(step);
    even += exceeds(std::max(own, usual) - std::min(own, usual), most_change_of_tokens, usual) ? 0 : 1;
  }
  if (!reaches(even, least_even_tokens, steps.size() - 1 - prefills.size())) return false;
  for (const size_t step : prefills) steps[step].is_prefill = true;
  return !prefills.empty();
}

}  // namespace

void find_requests(Steps& steps, std::optional<NoSteps> known) {
  if (steps.trains && !known) return;
  const bool generates = steps.picks_tokens && mark_prefills(steps.all);
  if (steps.is_named_step && !generates && !known) return;
  const Time least = std::max(shortest_wait, generates ? steps.median_length() : Time(0));
  const auto waits = [&](const Step& step) {
    return step.longest_gap.length() >= least && (step.is_prefill || !generates);
  };
  // The first step's gap is a part of the start-up.
  std::vector<Time> pauses;
  Time waited{0};
  for (size_t step = 1; step < steps.count(); ++step) {
    if (waits(steps.all[step])) waited += pauses.emplace_back(steps.all[step].longest_gap.length());
  }
  const Time all = steps.all.back().span.end - steps.all[0].span.end;
  const bool is_uneven =
      generates
          ? pauses.size() >= least_waits_before_prompts && reaches(waited, least_waiting_before_prompts, all)
          : pauses.size() >= least_uneven_waits && reaches(waited, least_uneven_waiting, all) &&
                reaches(quantile(pauses, 0.75), least_spread_of_waits, quantile(pauses, 0.25));
  if (!known && !is_uneven) return;
  steps.doubt = known.value_or(NoSteps::uneven);
  for (Step& step : steps.all) step.waits_for_request = waits(step);
}

}  // namespace gpu_profile
