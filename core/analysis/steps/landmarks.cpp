#include "core/analysis/steps/landmarks.hpp"

namespace gpu_profile {
namespace {

// Between two steps' landmarks the whole model runs, and between those of one step only a few kinds of
// kernel. So a new step has begun after this much of the variety that is usual between steps.
constexpr size_t usual_over_least_variety = 4;
// The turns of a loop have this much of the kernels' time. What has less is a calibration or a warm-up.
constexpr Percent least_time_of_training{2}, least_time_of_decoding{50};
// With this many turns of the usual length, each is a step.
constexpr Percent least_turns_alike{60};
// Else a step may have up to this many updates, as a GAN's has, if the lengths repeat this surely.
constexpr size_t most_updates_in_step = 6;
constexpr Percent least_turns_in_pattern{85};
constexpr size_t least_repeats_of_pattern = 3;

// The places after each run of landmarks that holds the costliest kind of them.
std::vector<size_t> ends_of_bursts(const Sequence& sequence, bool KernelRole::*is_landmark) {
  std::vector<size_t> places, varieties;
  std::vector<std::pair<bool, Time>> merits(sequence.roles.size());
  NameCounter counter(sequence);
  for (size_t place = 0; place < sequence.items.size(); ++place) {
    if (!(sequence.role_at(place).*is_landmark)) continue;
    varieties.push_back(counter.names_in(places.empty() ? 0 : places.back() + 1, place));
    places.push_back(place);
    auto& [is_named, total] = merits[sequence.items[place].name];
    is_named = sequence.role_at(place).names_optimizer;
    total += sequence.items[place].span.length();
  }
  if (places.size() < 2) return {};
  const auto costliest = static_cast<Index>(std::max_element(merits.begin(), merits.end()) - merits.begin());
  // The largest is that of the start-up.
  std::vector<size_t> largest = varieties;
  std::partial_sort(largest.begin(), largest.begin() + 2, largest.end(), std::greater<>());
  const size_t usual = std::max(largest[1], largest[0] / 2);

  std::vector<size_t> ends;
  bool has_costliest = false;
  for (size_t at = 0; at < places.size(); ++at) {
    has_costliest |= sequence.items[places[at]].name == costliest;
    const bool goes_on =
        at + 1 < places.size() && varieties[at + 1] * usual_over_least_variety < std::max<size_t>(usual, 1);
    if (!goes_on && std::exchange(has_costliest, false)) ends.push_back(places[at] + 1);
  }
  return ends;
}

size_t updates_in_step(const std::vector<size_t>& lengths) {
  const auto alike = std::count_if(lengths.begin(), lengths.end(), [usual = median(lengths)](size_t one) {
    return is_same_period(one, usual);
  });
  if (reaches(static_cast<size_t>(alike), least_turns_alike, lengths.size())) return 1;
  for (size_t updates = 2;
       updates <= most_updates_in_step && updates * least_repeats_of_pattern <= lengths.size(); ++updates) {
    size_t same = 0;
    for (size_t turn = updates; turn < lengths.size(); ++turn)
      same += is_same_period(lengths[turn], lengths[turn - updates]) ? 1 : 0;
    if (reaches(same, least_turns_in_pattern, lengths.size() - updates)) return updates;
  }
  return 1;
}

bool has_time(const Sequence& sequence, const Loop& loop, Percent least) {
  if (loop.cuts.size() < 2) return false;
  const size_t from = loop.cuts[0] - std::min(loop.cuts[0], loop.cuts[1] - loop.cuts[0]);
  return reaches(sequence.busy_time(from, loop.cuts.back()), least,
                 sequence.busy_time(0, sequence.items.size()));
}

}  // namespace

void join_updates_in_pattern(const Sequence& sequence, Loop& loop) {
  const size_t updates = updates_in_step(loop.turn_sizes(sequence));
  std::vector<size_t> cuts;
  for (size_t cut = (loop.cuts.size() - 1) % updates; cut < loop.cuts.size(); cut += updates)
    cuts.push_back(loop.cuts[cut]);
  loop.cuts = std::move(cuts);
}

std::optional<Loop> loop_of_optimizer(const Sequence& sequence) {
  Loop loop{StepEvidence::optimizer, ends_of_bursts(sequence, &KernelRole::updates_weights)};
  if (!has_time(sequence, loop, least_time_of_training)) return std::nullopt;
  join_updates_in_pattern(sequence, loop);
  return loop;
}

std::optional<Loop> loop_of_tokens(const Sequence& sequence) {
  Loop loop{StepEvidence::tokens, ends_of_bursts(sequence, &KernelRole::picks_token)};
  // The first token of an answer takes other kernels, and is a step all the same.
  loop.has_even_turns = false;
  return has_time(sequence, loop, least_time_of_decoding) ? std::optional(loop) : std::nullopt;
}

}  // namespace gpu_profile
