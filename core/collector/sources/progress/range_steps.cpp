#include "core/collector/sources/progress/range_steps.hpp"

#include "core/recording/step_names.hpp"

namespace gpu_profile {
namespace {

// A program has a handful of outer ranges. The inner ones make room for them.
constexpr size_t most_range_candidates = 64;
// A range with the first share of the launches is a whole step. One with the second is a part of each, such
// as its forward pass, and not something that happens now and then.
constexpr double least_share_of_whole = 0.5, least_share_of_part = 0.1;
// A range is only a loop over an inner one if that has this share of the work, or is called this often in it.
constexpr double share_of_all_work = 0.99;
constexpr uint64_t most_parts_in_step = 32;
constexpr uint64_t least_named_calls = 2, least_unnamed_calls = 4;
// What is named like a layer has to repeat this many times longer.
constexpr int layer_patience_factor = 10;
// After this long, only a range that is named like a step takes the place of another.
constexpr Time range_settling_time = 60s;

}  // namespace

RangeSteps::Grade RangeSteps::grade_of_name(std::string_view name) {
  const std::string lower = lower_case(name);
  // PyTorch makes the last ones, for only some of the steps or many times in each.
  if (has_any(lower, {"epoch", "eval", "valid", "val_", "test", "warm", "checkpoint", "save", "setup",
                      "capture", "profilerstep", "nccl:", "aten::", "autograd::", ", op_id = "}))
    return Grade::none;
  if (sounds_like_step(name)) return Grade::named;
  return has_any(lower, {"layer", "block", "micro", "fsdp"}) ? Grade::layer : Grade::whole;
}

double RangeSteps::Candidate::share() const {
  const uint64_t all = track.last().launches - track.end_of(0).launches;
  return all == 0 ? 1 : static_cast<double>(launches) / static_cast<double>(all);
}

RangeSteps::Grade RangeSteps::Candidate::grade() const {
  if (share() < least_share_of_part) return Grade::none;
  const Grade grade = share() < least_share_of_whole ? std::min(by_name, Grade::part) : by_name;
  // Where no launches are seen, only the name tells.
  return grade == Grade::named || (drives && launches > 0) ? grade : Grade::none;
}

void RangeSteps::add(const StepEvent& range, bool is_main) {
  // A main thread may leave all launching to a framework's threads.
  if (!range.drives && !is_main) return;
  const uint64_t stem = stem_hash(range.name());
  auto known = candidates_.find(stem);
  if (known == candidates_.end()) {
    make_room();
    Candidate added{StepTrack(StepSign::range, without_counter(range.name()), range.start), stem,
                    grade_of_name(range.name()), range.depth};
    known = candidates_.emplace(stem, std::move(added)).first;
  }
  Candidate& candidate = known->second;
  // Threads that each drive a GPU make their steps at the same time.
  if (candidate.by_name == Grade::none || range.start.ticks < candidate.track.last().ticks) return;
  candidate.track.add(range.end);
  candidate.depth = std::max(candidate.depth, range.depth);
  candidate.thread = range.thread;
  candidate.drives = range.drives;
  candidate.launches += range.end.launches - range.start.launches;
}

void RangeSteps::make_room() {
  if (candidates_.size() < most_range_candidates) return;
  const auto worth = [&](const auto& entry) {
    const Candidate& one = entry.second;
    return std::tuple(&one == chosen_, one.by_name == Grade::named, -one.depth, one.track.last().at);
  };
  candidates_.erase(std::ranges::min_element(candidates_, {}, worth));
}

bool RangeSteps::replaces_chosen(const Candidate& other) const {
  const Grade grade = other.grade();
  if (grade == Grade::named && chosen_grade_ != Grade::named) return true;
  if (chosen_->track.span() > range_settling_time || grade < chosen_grade_) return false;
  if (grade > chosen_grade_) return true;
  const bool encloses = other.thread == chosen_->thread && other.depth < chosen_->depth &&
                        other.track.end_of(0).ticks <= chosen_->track.end_of(0).ticks;
  const bool is_loop_over_it = chosen_->share() >= share_of_all_work ||
                               chosen_->track.steps() > most_parts_in_step * other.track.steps();
  return encloses && (grade == Grade::named || !is_loop_over_it);
}

void RangeSteps::choose(Time patience, const std::function<bool(const StepTrack&)>& has_stopped) {
  if (chosen_ != nullptr && has_stopped(chosen_->track)) chosen_ = nullptr;
  const auto merit = [](const Candidate& one) { return std::tuple(one.grade(), -one.depth, one.launches); };
  const auto is_ready = [&](const Candidate& one, uint64_t calls, Time span) {
    return one.grade() == Grade::named ? one.track.steps() >= least_named_calls
                                       : one.track.steps() >= calls && one.track.span() >= span;
  };
  const Candidate* best = nullptr;
  bool is_due = false;
  for (const auto& [stem, one] : candidates_) {
    // A range ends after those inside it, so it need only be nearly ready when one of them is.
    if (one.grade() == Grade::none || !is_ready(one, least_unnamed_calls - 1, patience / 2) ||
        &one == chosen_ || (chosen_ != nullptr && !replaces_chosen(one)) || has_stopped(one.track))
      continue;
    is_due |= is_ready(one, least_unnamed_calls,
                       patience * (one.grade() == Grade::layer ? layer_patience_factor : 1));
    if (best == nullptr || merit(one) > merit(*best)) best = &one;
  }
  if (is_due) std::tie(chosen_, chosen_grade_) = std::pair(best, best->grade());
}

const StepTrack* RangeSteps::named_track() const {
  return chosen_grade_ == Grade::named ? track() : nullptr;
}

std::vector<const StepTrack*> RangeSteps::candidates() const {
  std::vector<const StepTrack*> tracks;
  for (const auto& [stem, one] : candidates_) {
    if (one.grade() > Grade::layer) tracks.push_back(&one.track);
  }
  return tracks;
}

}  // namespace gpu_profile
