#include "core/collector/sources/progress/step_finder.hpp"

#include <algorithm>
#include <utility>

namespace gpu_profile {
namespace {

// What merely repeats has to do so for longer than a model's layers do in one pass. In a program that trains
// it also has to outlast the micro-batches before the first update.
constexpr Time usual_patience = 1s, patience_in_training = 10s;
// A sign with no more steps than the first number was only that of a warm-up, if another has begun after it
// and has had the second number. That happens when the whole step is captured into a graph.
constexpr uint64_t most_warm_up_steps = 32, least_steps_after_warm_up = 64;
// Any other has stopped only after a silence as long as all its steps, within these bounds. An evaluation is
// shorter.
constexpr Time shortest_final_silence = 1min, longest_final_silence = 30min;
// A range that is a step may later be called inside a further one.
constexpr uint8_t spare_depths = 1;
// A rank is in a few dozen communicators, unless it makes new ones all the time.
constexpr size_t most_known_communicators = 1024, most_told_communicators = 16;

}  // namespace

void StepFinder::add(const StepEvent& event) {
  switch (event.kind) {
    case StepEvent::Kind::given:
      if (!given_) given_.emplace(StepSign::given, without_counter(event.name()), event.start);
      // Threads that each drive a GPU make their steps at the same time.
      if (event.start.ticks >= given_->last().ticks) given_->add(event.end);
      return;
    case StepEvent::Kind::update: return updates_.add(event, origin_);
    case StepEvent::Kind::range: return ranges_.add(event, event.thread == main_thread_);
    case StepEvent::Kind::graph: return graphs_.add(event);
    case StepEvent::Kind::collective:
    case StepEvent::Kind::communicator: return enter(event);
  }
}

void StepFinder::enter(const StepEvent& event) {
  const bool is_call = event.kind == StepEvent::Kind::collective;
  if (event.object == 0) return is_call ? collectives_.add(event) : void();
  if (entered_.size() == most_known_communicators && !entered_.contains(event.object))
    entered_.erase(std::ranges::min_element(entered_, {}, [](const auto& one) { return one.second.last; }));
  Entered& entered = entered_[event.object];
  entered.communicator = event.object;
  if (event.size > 0) entered.size = event.size;
  entered.last = event.end.at;
  if (!is_call) return;
  const uint64_t sequence = event.sequence != StepEvent::uncounted ? event.sequence : entered.calls;
  entered.calls = std::max(entered.calls, sequence + 1);
  entered.call = event.name();
  // A step is no shorter than a graph, however alike the calls in that are.
  if (event.is_replayed && std::exchange(launches_at_replay_, event.end.launches) == event.end.launches)
    return;
  collectives_.add(event, {event.object, sequence, event.end.at});
}

bool StepFinder::is_long_silent(const StepTrack& track) const {
  return now_ - track.last().at > std::clamp(track.span(), shortest_final_silence, longest_final_silence);
}

bool StepFinder::may_stop(const StepTrack* track) const {
  if (track == nullptr) return true;
  // What the program calls a step is taken at its word.
  if (track->sign == StepSign::given || track == ranges_.named_track()) return false;
  return track->steps() <= most_warm_up_steps ||
         (track->sign < StepSign::optimizer && is_long_silent(*track));
}

bool StepFinder::has_stopped(const StepTrack& track) const {
  if (!may_stop(&track)) return false;
  // A range that begins after an optimizer's step is far more often of an evaluation.
  std::vector<const StepTrack*> others;
  if (track.sign != StepSign::optimizer) others = ranges_.candidates();
  if (track.sign != StepSign::optimizer) others.push_back(collectives_.track());
  others.push_back(graphs_.track());
  return std::ranges::any_of(others, [&](const StepTrack* other) {
    return other != nullptr && other->first_end() > track.last().at &&
           other->steps() >= least_steps_after_warm_up;
  });
}

void StepFinder::conclude(Time now, bool trains, bool is_last) {
  if (!has_steps_) return;
  now_ = now;
  const Time patience = is_last ? 0s : trains ? patience_in_training : usual_patience;
  const bool is_open = may_stop(chosen_);
  const StepSign sign = chosen_ != nullptr ? chosen_->sign : StepSign::none;
  updates_.conclude(now, is_last);
  ranges_.choose(patience, [this](const StepTrack& track) { return has_stopped(track); });
  if (is_open || sign < StepSign::collectives) collectives_.search(now, patience, origin_);
  // After an optimizer's first steps, graphs need no further patience.
  if (is_open)
    graphs_.search(now, updates_.track() != nullptr ? std::min(patience, usual_patience) : patience, origin_);
  for (Rhythm* rhythm : {&collectives_, &graphs_}) {
    const StepTrack* const track = rhythm->track();
    // Its calls may go on in another order, or with other sizes.
    if (track != nullptr && (has_stopped(*track) ||
                             (is_long_silent(*track) && rhythm->calls_since_step() > Rhythm::longest_period)))
      rhythm->give_up();
  }

  chosen_ = nullptr;
  for (const StepTrack* track : {given_ ? &std::as_const(*given_) : nullptr, updates_.track(),
                                 ranges_.track(), collectives_.track(), graphs_.track()}) {
    if (chosen_ == nullptr && track != nullptr && !has_stopped(*track)) chosen_ = track;
  }
}

const StepTrack* StepFinder::track_of_reports() const {
  const bool is_optimizer = chosen_ != nullptr && chosen_->sign == StepSign::optimizer;
  return is_optimizer && ranges_.named_track() != nullptr ? ranges_.named_track() : chosen_;
}

uint64_t StepFinder::most_repeats() const {
  uint64_t most = std::max(collectives_.repeats(), graphs_.repeats());
  for (const StepTrack* track : ranges_.candidates()) most = std::max(most, track->steps());
  return most;
}

StepInterest StepFinder::interest() const {
  StepInterest interest;
  if (chosen_ != nullptr && chosen_->sign == StepSign::range) interest.step_stem = ranges_.stem();
  if (may_stop(chosen_)) return interest;
  interest.graphs = chosen_->sign == StepSign::graphs;
  if (track_of_reports() == ranges_.track()) {
    // A range that is not named like a step may yet give way to one that is, and that may lie inside it.
    if (ranges_.named_track() != nullptr)
      interest.depths = static_cast<uint8_t>(ranges_.depth() + 1 + spare_depths);
  } else if (chosen_->sign > StepSign::range) {
    interest.depths = 0;
  }
  return interest;
}

PulsedStep StepFinder::step_until(uint64_t number, double ns_per_tick) const {
  const StepMark &start = reported_end_, &end = chosen_->end_of(number);
  const auto growth = [](uint64_t from, uint64_t to) { return to - std::min(from, to); };
  const Time length = std::max(end.at - start.at, Time(0));
  const Time waited(
      static_cast<int64_t>(static_cast<double>(growth(start.waited, end.waited)) * ns_per_tick));
  const auto [first, last] = collectives_.arrivals_between(chosen_->end_of(number - 1).ticks, end.ticks);
  return {.number = reported_steps_ + 1,
          .count = static_cast<uint32_t>(number - reported_steps_),
          .end = end.at,
          .length = length,
          .waited = std::min(waited, length),
          .launches = growth(start.launches, end.launches),
          .first = first,
          .last = last};
}

std::vector<PulsedStep> StepFinder::report(Vitals& vitals, double ns_per_tick) {
  for (const auto& [communicator, entered] : entered_) {
    if (entered.calls > 0) vitals.entered.push_back(entered);
  }
  std::ranges::sort(vitals.entered, std::greater<>(), &Entered::last);
  vitals.entered.resize(std::min(vitals.entered.size(), most_told_communicators));

  std::vector<PulsedStep> steps;
  if (chosen_ != nullptr && std::exchange(reported_serial_, chosen_->serial()) != chosen_->serial()) {
    ++numbering_;
    reported_steps_ = 0;
    reported_end_ = chosen_->end_of(0);
  }
  vitals.numbering = numbering_;
  if (chosen_ == nullptr) return steps;
  vitals.sign = chosen_->sign;
  vitals.step_name = chosen_->name;
  vitals.steps = chosen_->steps();
  while (reported_steps_ < chosen_->steps()) {
    const uint64_t number = std::max(reported_steps_ + 1, chosen_->oldest_kept());
    steps.push_back(step_until(number, ns_per_tick));
    reported_steps_ = number;
    reported_end_ = chosen_->end_of(number);
  }
  return steps;
}

}  // namespace gpu_profile
