#include "core/collector/window_gate.hpp"

#include <utility>

#include "core/base/statistics.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {

namespace fact = recording::fact;
using recording::StopCause;

Time WindowGate::monotonic_at(Ticks ticks) const {
  const recording::Anchor now = take_anchor();
  const auto back = static_cast<double>(static_cast<int64_t>(now.ticks - ticks)) /
                    static_cast<double>(now.ticks - created_.ticks);
  return Time(now.monotonic_ns) - scaled(Time(now.monotonic_ns - created_.monotonic_ns), back);
}

Ticks WindowGate::ticks_at(Time monotonic) const {
  const recording::Anchor now = take_anchor();
  const double back = std::clamp(
      ratio(Time(now.monotonic_ns) - monotonic, Time(now.monotonic_ns - created_.monotonic_ns)), 0.0, 1.0);
  return now.ticks - static_cast<Ticks>(back * static_cast<double>(now.ticks - created_.ticks));
}

void WindowGate::pass_on_triggers() {
  using Kind = ProgramTriggers::Raised::Kind;
  for (const auto& [kind, window, ticks] : program_triggers->take_raised()) {
    const char* name = kind == Kind::start  ? fact::start_raised
                       : kind == Kind::stop ? fact::stop_raised
                                            : fact::stop_without_start;
    recorder_.add_facts({{name, std::to_string(window)}}, ticks);
    const Time time = monotonic_at(ticks);
    if (kind == Kind::start) {
      agent_.report(window_message(collector_message::open, window, own_start_ = time));
      begin_recording({window, {time, never}}, time);
    } else if (kind == Kind::stop) {
      agent_.report(window_message(collector_message::close, window, time, StopCause::program));
      own_until_ = std::max(own_until_, time + clock_margin);
    }
  }
}

void WindowGate::tell_triggers(const Schedule& schedule, Time now) {
  for (const Window& window : {schedule.before, schedule.latest}) {
    if (window.index == 0) continue;
    // This rank may be on its way to the same stop, or to the start. The further it lags, the longer that may
    // take.
    const Time lag = program_triggers->own_window() == window.index
                         ? std::max(own_start_ - window.span.start, Time(0))
                         : Time(0);
    const bool by_program = window.cause == StopCause::program;
    if (now >= window.span.end + (by_program ? trigger_margin + 2 * lag : Time(0))) {
      program_triggers->window_closed(window.index);
    } else if (now < window.span.end) {
      program_triggers->window_opens(window.index, window.span.start);
    }
  }
}

void WindowGate::begin_recording(const Window& window, Time now) {
  if (window.index <= window_ || now < window.span.start - lead_in) return;
  // Windows may have come and gone between two looks at the schedule.
  wanted_from_ = std::min(wanted_from_, window.index > window_ + 1 ? -never : window.span.start);
  window_ = window.index;
  recorder_.begin_window();
}

bool WindowGate::wants_tracing() {
  if (program_triggers != nullptr) pass_on_triggers();
  const Time now = monotonic_now();
  const Schedule schedule = agent_.schedule();
  if (program_triggers != nullptr) tell_triggers(schedule, now);
  const uint32_t own = program_triggers != nullptr ? program_triggers->own_window() : 0;

  recording_ = (own != 0 && own != full_window_) || now < own_until_;
  for (const Window& window : {schedule.before, schedule.latest}) {
    if (window.index == 0) continue;
    begin_recording(window, now);
    recording_ |=
        window.index != full_window_ && now >= window.span.start - lead_in && now < window.recorded_until();
  }
  if (recording_ || wanted_from_ != never) recorded_until_ = now;

  expects_more_ = !schedule.is_final || window_ < schedule.latest.index;
  // CUPTI crashes on a graph that was instantiated before whole graphs were traced.
  if (settings_.whole_graphs && expects_more_) return true;
  if (program_triggers == nullptr || !expects_more_) return recording_;
  if (program_triggers->start_is_near() && std::exchange(armed_for_, window_ + 1) != window_ + 1)
    agent_.report(window_message(collector_message::arm, armed_for_));
  return recording_ || schedule.armed || program_triggers->start_is_near() ||
         program_triggers->start_is_sudden();
}

void WindowGate::follow(bool tracing) {
  if (tracing && !tracing_since_) tracing_since_ = ticks_now();
  // The last of a window's work comes from CUPTI some time after its end.
  const bool has_all = recorded_until_ == -never || monotonic_at(recorder_.whole_until()) > recorded_until_;
  if (recording_ || wanted_from_ != never) {
    const auto whole_from =
        recorder_.stop_looking_back(ticks_at(std::exchange(wanted_from_, never) - trigger_margin));
    if (tracing_since_ && !std::exchange(noted_as_tracing_, true))
      recorder_.add_facts({{fact::tracing_began, ""}}, std::max(*tracing_since_, whole_from.value_or(0)));
  } else if (!tracing || has_all) {
    if (std::exchange(noted_as_tracing_, false))
      recorder_.add_facts({{fact::tracing_ended, ""}}, tracing ? recorder_.whole_until() : ticks_now());
    if (has_all && expects_more_ && (settings_.start.by_program() || settings_.whole_graphs))
      recorder_.look_back();
  }
  if (!tracing) tracing_since_.reset();
  done_ = !tracing && !expects_more_ && has_all && window_ > 0 && recorder_.is_open();
}

void WindowGate::end_with_process(bool tracing) {
  wants_tracing();
  if (recorder_.looks_back() && tracing) wanted_from_ = -never;
  follow(tracing);
}

void WindowGate::after_writing() {
  if (recording_ && !settings_.keep && full_window_ != window_ && recorder_.nears(settings_.max_size)) {
    full_window_ = window_;
    own_until_ = -never;
    agent_.report(window_message(collector_message::close, window_, monotonic_now(), StopCause::max_size));
    recorder_.add_facts({{fact::full, std::to_string(window_)}});
  }
  const Schedule schedule = agent_.schedule();
  for (const Window& window : {schedule.before, schedule.latest}) {
    const bool is_own = program_triggers != nullptr && program_triggers->own_window() == window.index;
    const Time until = std::max(window.recorded_until(), window.index == window_ ? own_until_ : -never);
    const Time whole = recorder_.is_open() && window.index <= window_ ? monotonic_at(recorder_.whole_until())
                                                                      : monotonic_now();
    if (window.index <= written_window_ || is_own || whole < until) continue;
    written_window_ = window.index;
    recorder_.add_facts({{fact::whole, ""}}, recorder_.whole_until());
    recorder_.write();
    agent_.report(window_message(collector_message::written, window.index));
  }
}

}  // namespace gpu_profile
