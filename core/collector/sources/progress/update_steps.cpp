#include "core/collector/sources/progress/update_steps.hpp"

#include <algorithm>
#include <utility>

#include "core/collector/sources/progress/rhythm.hpp"

namespace gpu_profile {
namespace {

// Another thread runs the backward pass, or the forward pass, if one in so many launches is not the
// optimizer's thread's.
constexpr uint64_t launches_per_one_of_others = 10;
// A call follows another at once if this many times fewer launches lie between them than usually do.
constexpr uint64_t usual_over_small_gap = 4;
// An optimizer on the CPU may take a while, but the next one is called right after it.
constexpr Time longest_pause_in_turn = 1s;
// Optimizers take turns if they have done so this often, in rounds of at most so many, among the first turns.
constexpr size_t least_rounds = 3, most_turns_in_round = 8, most_first_turns = 64;
// With this share of the turns alike, each is a step, and the others only have more or fewer micro-batches.
constexpr double least_share_of_turns_alike = 0.6;
// Turns are alike if they differ by at most one in so many launches.
constexpr uint64_t launches_per_tolerated_one = 20;

}  // namespace

void UpdateSteps::add(const StepEvent& update, const StepMark& origin) {
  if (!track_)
    track_.emplace(StepSign::optimizer, update.name(), origin.at < update.start.at ? origin : update.start);
  uint64_t by_others = 0;
  if (!previous_ || previous_->thread == update.thread) {
    const uint64_t all = update.end.launches - (previous_ ? previous_->end.launches : 0);
    by_others = all - std::min(all, update.own_launches - (previous_ ? previous_->own_launches : 0));
    launches_ += all;
    launches_of_others_ += by_others;
  }
  if (begins_turn(update, by_others)) {
    end_turn();
    usual_calls_ = turn_.calls;
    turn_ = {.work =
                 by_others > 0 || !previous_ ? by_others : update.start.launches - previous_->end.launches};
  }
  previous_ = update;
  ++turn_.calls;
  if (turn_.has_ended) return;
  turn_.end = update.end;
  turn_.name = stem_hash(update.name());
  turn_.work += update.end.launches - update.start.launches;
  if (first_turns_.empty()) track_->name = update.name();
  if (turn_.calls == usual_calls_) end_turn();
}

bool UpdateSteps::begins_turn(const StepEvent& update, uint64_t by_others) {
  // Where no launches are seen, optimizers of several classes can still be found to take turns.
  if (!previous_ || update.end.launches == 0) return true;
  if (previous_->thread == update.thread && launches_of_others_ > 0 &&
      launches_of_others_ * launches_per_one_of_others >= launches_)
    return by_others > 0;
  const uint64_t gap = update.start.launches - std::min(update.start.launches, previous_->end.launches);
  if (gap == 0 || gap * usual_over_small_gap < usual_gap_) {
    // Calls that always follow at once hold their steps' work themselves, as with a closure.
    if (turn_.calls >= most_turns_in_round) std::tie(has_gaps_, usual_gap_) = std::pair(false, 0U);
    return !has_gaps_;
  }
  // It at most doubles, so that one evaluation does not make the steps after it look small.
  usual_gap_ = usual_gap_ == 0 ? gap : std::min(gap, 2 * usual_gap_);
  has_gaps_ = true;
  return true;
}

void UpdateSteps::conclude(Time now, bool is_last) {
  if (is_last || now - turn_.end.at > longest_pause_in_turn) end_turn();
}

void UpdateSteps::end_turn() {
  if (turn_.calls == 0 || std::exchange(turn_.has_ended, true)) return;
  count(turn_);
  if (turns_in_round_ > 1 || first_turns_.size() == most_first_turns) return;
  first_turns_.push_back(turn_);
  look_for_rounds();
}

uint64_t UpdateSteps::token_of(const Turn& turn) const {
  return names_differ_ ? turn.name : turn.work;
}

// What a turn launches may change, so a round of optimizers of one class also ends by its count.
void UpdateSteps::count(const Turn& turn) {
  const bool is_full = ++turns_since_step_ >= (names_differ_ ? most_turns_in_round : turns_in_round_);
  if (turns_in_round_ > 1 && !is_full && token_of(turn) != closing_token_) return;
  turns_since_step_ = 0;
  track_->add(turn.end);
}

void UpdateSteps::look_for_rounds() {
  names_differ_ =
      std::ranges::any_of(first_turns_, [&](const Turn& turn) { return turn.name != turn_.name; });
  std::vector<uint64_t> tokens;
  for (const Turn& turn : first_turns_) tokens.push_back(token_of(turn));
  const auto [period, length] = repeating_end(tokens, least_rounds);
  if (period < 2 || period > most_turns_in_round || 2 * length < tokens.size()) return;
  // The round ends with the rarest of its turns or, among equals, with the one that began last.
  const auto round = std::span(tokens).last(tokens.size() % period + period).first(period);
  size_t fewest = period, most = 0;
  for (const uint64_t token : round) {
    const auto times = static_cast<size_t>(std::ranges::count(round, token));
    if (times <= fewest) std::tie(fewest, closing_token_) = std::pair(times, token);
    const auto is_alike = [&](uint64_t other) {
      return other >= token && other - token <= token / launches_per_tolerated_one;
    };
    most = std::max(most, static_cast<size_t>(std::ranges::count_if(round, is_alike)));
  }
  if (!names_differ_ && static_cast<double>(most) >= least_share_of_turns_alike * static_cast<double>(period))
    return;
  // Otherwise no turn marks the end, and only the count does.
  if (fewest > 1) std::tie(names_differ_, closing_token_) = std::pair(false, UINT64_MAX);
  turns_in_round_ = period;
  turns_since_step_ = 0;
  track_ = StepTrack(StepSign::optimizer, track_->name, track_->end_of(0));
  for (const Turn& turn : first_turns_) count(turn);
}

}  // namespace gpu_profile
