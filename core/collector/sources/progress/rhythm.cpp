#include "core/collector/sources/progress/rhythm.hpp"

#include <algorithm>

namespace gpu_profile {
namespace {

constexpr size_t most_beats = (Rhythm::least_repeats + 2) * Rhythm::longest_period;
// NCCL and MPI together have fewer collectives.
constexpr size_t most_beat_names = 128;
// A call with fewer bytes carries a loss or a flag, and may come only in every so many steps.
constexpr uint64_t least_bytes_of_beat = 1024;
// A search takes about 20 ns for each call, so this keeps it far below a thousandth of the time. It is
// made sooner whenever the history has grown by one part in so many, before that forgets the first calls.
constexpr Time search_pause_per_beat = 100us;
constexpr size_t beats_per_growth = 8;
// A period has to hold this many times longer if most of the work came before it, or if its sizes vary.
constexpr int doubtful_patience_factor = 10;
// With fewer calls, a period with the same sizes may only have yet to repeat.
constexpr size_t least_beats_of_varying_sizes = 512;

}  // namespace

// The Z algorithm, from the end.
RepeatingEnd repeating_end(std::span<const uint64_t> tokens, size_t least_repeats) {
  const size_t count = tokens.size();
  const auto back = [&](size_t place) { return tokens[count - 1 - place]; };
  std::vector<size_t> matches(count / least_repeats + 1);
  RepeatingEnd best;
  for (size_t period = 1, from = 0, until = 0; period < matches.size(); ++period) {
    size_t& length = matches[period];
    if (period < until) length = std::min(matches[period - from], until - period);
    while (period + length < count && back(length) == back(period + length)) ++length;
    if (period + length > until) std::tie(from, until) = std::pair(period, period + length);
    if (period + length >= least_repeats * period && period + length > best.length)
      best = {period, period + length};
  }
  return best;
}

uint64_t Rhythm::View::token_of(const Beat& beat) const {
  constexpr uint64_t mixer = 0x9e3779b97f4a7c15;
  if (skips_small && beat.bytes < least_bytes_of_beat) return 0;
  return ((beat.name * mixer + beat.object) * mixer + (has_sizes ? beat.bytes : 0)) * 2 + 1;
}

void Rhythm::add(const StepEvent& call, const Arrival& arrival) {
  const Beat& beat = beats_.emplace_back(
      Beat{call.end, stem_hash(call.name()), call.object, call.bytes, arrival, call.is_replayed});
  has_news_ = true;
  if (names_.size() < most_beat_names) names_.try_emplace(beat.name, call.name());
  if (track_) follow(beat);
  if (beats_.size() > most_beats) beats_.pop_front();
}

// Calls that are not the awaited one are passed over, so an evaluation only makes a step longer.
void Rhythm::follow(const Beat& beat) {
  ++calls_since_step_;
  if (view_.token_of(beat) != pattern_[matched_] || ++matched_ < pattern_.size()) return;
  matched_ = calls_since_step_ = 0;
  track_->add(beat.mark);
}

void Rhythm::search(Time now, Time patience, const StepMark& origin) {
  const bool is_due =
      now >= next_search_ || beats_.size() > searched_beats_ + searched_beats_ / beats_per_growth;
  if (track_ || beats_.empty() || (patience > 0s && !(has_news_ && is_due))) return;
  searched_beats_ = beats_.size();
  has_news_ = false;
  next_search_ = now + search_pause_per_beat * std::ssize(beats_);
  const bool has_large = std::any_of(beats_.begin() + std::ssize(beats_) / 2, beats_.end(),
                                     [](const Beat& beat) { return beat.bytes >= least_bytes_of_beat; });
  if (try_view({has_large, true}, patience, origin) == Finding::nothing &&
      beats_.size() >= least_beats_of_varying_sizes)
    try_view({has_large, false}, doubtful_patience_factor * patience, origin);
}

Rhythm::Finding Rhythm::try_view(View view, Time patience, const StepMark& origin) {
  std::vector<uint64_t> tokens;
  std::vector<const Beat*> seen;
  for (const Beat& beat : beats_) {
    const uint64_t token = view.token_of(beat);
    if (token == 0) continue;
    tokens.push_back(token);
    seen.push_back(&beat);
  }
  const auto [period, length] = repeating_end(tokens, least_repeats);
  const bool begins_to_repeat = repeating_end(tokens, 2).length * 2 > tokens.size();
  const Finding not_yet = begins_to_repeat ? Finding::too_short : Finding::nothing;
  if (length == 0) return not_yet;
  const size_t start = tokens.size() - length;
  const Beat &first = *seen[start], &last = *seen.back();
  const uint64_t launches = last.mark.launches - first.mark.launches;
  // Calls with nothing but their own kernels between them hand out weights, or measure the network.
  const bool launches_own = names_[first.name].starts_with("nccl");
  if (last.mark.launches > 0 && !last.is_replayed && launches <= (launches_own ? length : 0)) return not_yet;
  repeats_ = length / period;
  // The layers of a model repeat too, but hold most of the work only in its very first pass.
  const bool holds_most_work = 2 * launches >= last.mark.launches - beats_.front().mark.launches;
  const bool fills_history = beats_.size() == most_beats && start == 0;
  if (!fills_history &&
      last.mark.at - first.mark.at < patience * (holds_most_work ? 1 : doubtful_patience_factor))
    return not_yet;

  view_ = view;
  pattern_.assign(&tokens[start], &tokens[start] + period);
  matched_ = 0;
  track_.emplace(sign_, names_[first.name],
                 origin.at < beats_.front().mark.at ? origin : beats_.front().mark);
  for (const Beat& beat : beats_) {
    if (&beat == &first) matched_ = 0;
    follow(beat);
  }
  return Finding::found;
}

void Rhythm::give_up() {
  while (track_ && !beats_.empty() && beats_.front().mark.at <= track_->last().at) beats_.pop_front();
  track_.reset();
}

std::pair<Arrival, Arrival> Rhythm::arrivals_between(Ticks start, Ticks end) const {
  const auto ticks_of = [](const Beat& beat) { return beat.mark.ticks; };
  const auto first = std::ranges::upper_bound(beats_, start, {}, ticks_of);
  const auto beyond = std::ranges::upper_bound(beats_, end, {}, ticks_of);
  if (first >= beyond) return {};
  // The first calls of a very long step have been forgotten.
  const bool has_first = first != beats_.begin() || beats_.size() < most_beats;
  return {has_first ? first->arrival : Arrival(), std::prev(beyond)->arrival};
}

}  // namespace gpu_profile
