#include "core/collector/sources/progress/progress_source.hpp"

#include <unistd.h>

#include "core/collector/source_set.hpp"
#include "core/collector/sources/progress/launch_hooks.hpp"
#include "core/collector/sources/progress/moved_data.hpp"
#include "core/collector/sources/progress/step_triggers.hpp"
#include "core/collector/sources/progress/thread_tallies.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

// A launch that lasts this long waits for room in a full queue.
constexpr Time longest_free_launch = 40ms;
// The runtime loads modules in its first launch, before it calls the driver.
constexpr Time longest_first_launch = 2s;
// Another thread drives the GPU once it launches this many times as much in a round.
constexpr uint64_t new_over_old_driver = 4;
// A round's latest work is among the last rows of the batch.
constexpr size_t latest_work_rows = 256;
// Children are looked at only while the process itself has stood still for this long.
constexpr Time pause_before_children = 1s;
// While a start is awaited, the steps are noted after this share of the time so far, so that a week of
// waiting takes no room.
constexpr int steps_note_divisor = 4;
constexpr Time shortest_steps_note_period = 1s;

auto& latest_launching = *new Launching;

class ProgressSource final : public Source {
 public:
  explicit ProgressSource(Hub& hub)
      : hub_(hub), finder_(static_cast<uint32_t>(::getpid()), !asks_for_no_steps(hub.settings.step)) {
    prepare_step_events(hub.settings);
    if (!hook_launches_and_waits()) take_ranges_without_launches();
    if (starts_at_step() || hub.settings.stop.kind == Trigger::Kind::step)
      triggers_.emplace(hub.settings, *program_triggers);
    ring_for_step_events(starts_at_step());
  }

  void drain(const Drain& drain) override {
    const bool is_last = drain.occasion == Drain::Occasion::last;
    update(is_last && hub_.is_ending());
    note_finished_work();
    hub_.watch_devices(launched_ordinals());
    if (starts_at_step() && hub_.gate.is_waiting() && (is_last || next_note_.passed())) note_steps();
  }

  void add_to_pulse(PulseParts& parts) override;

 private:
  struct Seen {
    uint64_t launches = 0, other_progress = 0;
    Time launched{0};  // when `launches` last grew
  };

  [[nodiscard]] bool starts_at_step() const { return hub_.settings.start.kind == Trigger::Kind::step; }
  [[nodiscard]] Time now() const { return Time(anchor_.monotonic_ns); }
  [[nodiscard]] Time time_at(Ticks ticks) const;
  void update(bool is_last);
  void read_tallies();
  void note_finished_work();
  void note_steps();

  Hub& hub_;
  const recording::Anchor created_ = take_anchor();
  recording::Anchor anchor_ = created_;
  double ns_per_tick_ = 1;

  std::vector<Seen> seen_;  // by tally
  bool trains_ = false;
  std::optional<Time> progressed_, waits_since_;
  Interval traced_{never, -never};  // the latest stretch
  bool was_tracing_ = false;
  MovedData moved_data_;

  std::vector<StepEvent> events_;
  std::optional<StepMark> before_first_launch_;
  StepFinder finder_;
  std::optional<StepTriggers> triggers_;
  Deadline next_note_{0s};
};

Time ProgressSource::time_at(Ticks ticks) const {
  const auto back = static_cast<double>(static_cast<int64_t>(anchor_.ticks - ticks));
  return std::clamp(now() - Time(static_cast<int64_t>(back * ns_per_tick_)), Time(0), now());
}

void ProgressSource::update(bool is_last) {
  const Time before = now();
  take_step_events(events_);
  anchor_ = take_anchor();
  if (anchor_.ticks > created_.ticks) {
    ns_per_tick_ = static_cast<double>(anchor_.monotonic_ns - created_.monotonic_ns) /
                   static_cast<double>(anchor_.ticks - created_.ticks);
  }
  const bool is_tracing = hub_.sources.is_tracing();
  if (is_tracing && !was_tracing_) traced_.start = before;
  if (std::exchange(was_tracing_, is_tracing) || is_tracing) traced_.end = now();
  read_tallies();

  const std::optional<Ticks> origin = first_launch();
  if (origin && !before_first_launch_) {
    finder_.set_origin({time_at(*origin), *origin});
    const Time before_it = std::max(time_at(*origin) - longest_first_launch, Time(created_.monotonic_ns));
    before_first_launch_ = {before_it, hub_.gate.ticks_at(before_it)};
  }
  for (StepEvent& event : events_) {
    event.start.at = time_at(event.start.ticks);
    event.end.at = time_at(event.end.ticks);
    finder_.add(event);
  }
  finder_.conclude(now(), trains_, is_last);
  set_step_interest(finder_.interest());
  if (triggers_) triggers_->follow(finder_, before_first_launch_, now(), is_last);
}

void ProgressSource::read_tallies() {
  Launching& launching = latest_launching;
  const std::span<const ThreadTally> tallies = thread_tallies();
  seen_.resize(tallies.size());
  launching.threads.clear();
  waits_since_.reset();
  const auto waits = [&](Time since) { waits_since_ = std::min(waits_since_.value_or(never), since); };
  std::pair<uint64_t, uint32_t> busiest;
  uint64_t of_driver = 0;
  for (size_t place = 0; place < tallies.size(); ++place) {
    const ThreadTally& tally = tallies[place];
    Seen& seen = seen_[place];
    const uint32_t thread = tally.thread;
    const uint64_t launches = tally.launches.get(), others = tally.other_progress.get();
    const uint64_t more = launches - std::exchange(seen.launches, launches);
    if (std::exchange(seen.other_progress, others) != others || more > 0)
      progressed_ = launching.last = now();
    if (more > 0) seen.launched = now();
    if (const Ticks since = tally.waits_since.get(); since != 0) waits(time_at(since));
    if (tally.is_launching.get() != 0 && now() - seen.launched > longest_free_launch) waits(seen.launched);
    if (more == 0 || thread == 0) continue;
    launching.threads.push_back(thread);
    trains_ |= tally.is_autograd;
    if (thread == launching.driver) of_driver = more;
    const bool is_main = thread == static_cast<uint32_t>(::getpid());
    // The main thread keeps its place against one that launches a few times as much for it.
    if (!tally.is_autograd)
      busiest = std::max(busiest, {is_main ? more * new_over_old_driver : more, thread});
  }
  const bool is_main = busiest.second == static_cast<uint32_t>(::getpid());
  if (busiest.first > of_driver * (is_main ? 1 : new_over_old_driver)) launching.driver = busiest.second;
}

// CUPTI's source is drained before this one, so its rows are in the batch.
void ProgressSource::note_finished_work() {
  const std::span kernels(hub_.recorder.batch().rows<recording::Kernel>());
  for (const recording::Kernel& kernel : kernels.last(std::min(kernels.size(), latest_work_rows))) {
    if (kernel.progress == recording::Progress::finished)
      progressed_ = std::max(progressed_.value_or(Time(0)), time_at(kernel.start + kernel.duration));
  }
}

void ProgressSource::note_steps() {
  if (!hub_.recorder.is_open()) return;
  const Time waited = now() - Time(created_.monotonic_ns);
  next_note_ = Deadline(std::max(shortest_steps_note_period, waited / steps_note_divisor));
  const StepTrack* const track = finder_.track_of_reports();
  hub_.recorder.add_facts(
      {{recording::fact::trigger_names, track != nullptr ? track->name : ""},
       {recording::fact::trigger_matches, std::to_string(track != nullptr ? track->steps() : 0)}});
}

void ProgressSource::add_to_pulse(PulseParts& parts) {
  // A process that cannot record is not drained.
  if (!hub_.recorder.is_open()) update(hub_.is_ending());
  Vitals& vitals = parts.vitals;
  for (PulsedStep& step : finder_.report(vitals, ns_per_tick_)) {
    step.is_traced = step.end > traced_.start && step.end - step.length < traced_.end;
    parts.steps.push_back(step);
  }
  vitals.is_in_step =
      (vitals.sign == StepSign::range || vitals.sign == StepSign::given) && is_in_step_range();
  vitals.progressed = std::max(vitals.progressed, progressed_);
  vitals.sees_launches = before_first_launch_.has_value();
  vitals.waits_since = waits_since_;
  const QueuedGraphs graphs = queued_graphs();
  vitals.graphs_queued = graphs.now;
  vitals.most_graphs_awaited = graphs.most_awaited;
  vitals.has_peers = has_used_peers();
  vitals.moved_data = moved_data_.look(now(), now() - progressed_.value_or(Time(0)) > pause_before_children);
}

}  // namespace

std::unique_ptr<Source> attach_progress_source(Hub& hub) {
  return hub.sources.may_trace() ? std::make_unique<ProgressSource>(hub) : nullptr;
}

const Launching& launching() {
  return latest_launching;
}

}  // namespace gpu_profile
