#include "mpi_sync/window_coordinator.hpp"

#include <fmt/core.h>

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

using recording::StopCause;

// A window that a command opens is put off by this much, so that every collector hears of it in time.
constexpr Time propagation_margin = 200ms;
// A check calls fstat on each of the node's recordings, so this trades that against overshooting the limit.
constexpr Time size_check_period = 250ms;
// Only the latest windows can still change, and comparing all would get slower as a long job goes on.
constexpr size_t changeable_windows = 64;

// The value of the field "type" in an update that describes a window.
constexpr const char* window_update = "window";

std::string describe_trigger(const Trigger& trigger, const char* verb) {
  switch (trigger.kind) {
    case Trigger::Kind::profiler_api: return std::string("a call of cudaProfiler") + capitalised(verb);
    case Trigger::Kind::range: return fmt::format("the range '{}@{}'", trigger.glob, trigger.occurrence);
    case Trigger::Kind::step:
      return fmt::format("{} step {}", verb == std::string_view("start") ? "the job's" : "the end of its",
                         trigger.occurrence);
    case Trigger::Kind::slow:
      return verb == std::string_view("start") ? "the steps to become slower" : "'gpu-profile stop'";
    case Trigger::Kind::manual: return fmt::format("'gpu-profile {}'", verb);
    default: return "the job's end";
  }
}

}  // namespace

WindowCoordinator::WindowCoordinator(const Session& session, NodeJournal& journal, NodeServer& node)
    : session_(session), settings_(parse_settings(session.options)), journal_(journal), node_(node) {}

void WindowCoordinator::set_ahead(Time ahead) {
  ahead_ = ahead;
  publish();
}

std::optional<Time> WindowCoordinator::now() const {
  return ahead_ ? std::optional(monotonic_now() - *ahead_) : std::nullopt;
}

bool WindowCoordinator::is_open() const {
  return ahead_ && plan_.count() > 0 && plan_.windows().back().span.holds(monotonic_now() - *ahead_);
}

std::vector<Fields> WindowCoordinator::take_requests(int nodes) {
  if (!ahead_) return {};
  std::vector<Fields> requests = node_.take_window_messages();
  for (Fields& request : requests)
    request["time"] = to_field(time_field(request, "time").value_or(*ahead_) - *ahead_);
  if (session_.max_job_size && next_size_check_.passed() && is_open()) {
    next_size_check_ = Deadline(size_check_period);
    // Each node may use its share, so that no agent has to hear from all the others.
    if (node_.recorded_bytes() >= *session_.max_job_size / static_cast<uint64_t>(nodes))
      requests.push_back(window_message(collector_message::close, plan_.count(), monotonic_now() - *ahead_,
                                        StopCause::max_job_size));
  }
  return requests;
}

void WindowCoordinator::decide(const Fields& request) {
  if (field(request, "type") == collector_message::arm) armed_for_ = std::max(armed_for_, window_in(request));
  apply_window_message(request, Time(0), plan_);
}

void WindowCoordinator::open_soon(Time present) {
  plan_.open(plan_.count() + 1, present + lead_in + propagation_margin);
}

std::pair<bool, std::string> WindowCoordinator::start(const std::string& length, Time present) {
  const bool is_allowed =
      settings_.start.kind == Trigger::Kind::manual || settings_.start.kind == Trigger::Kind::slow;
  if (has_open(present) || !plan_.may_open_more()) return {false, "cannot start: " + status(present)};
  if (!is_allowed)
    return {false, "cannot start: " + status(present) + "; it was not given --gpu-profile-start=manual"};
  const Trigger stop = parse_trigger(length).value_or(Trigger{Trigger::Kind::manual});
  if (stop.kind == Trigger::Kind::step && !has_steps_)
    return {false,
            "cannot start for a number of steps, since none has been seen; give a time, such as --for 10s"};
  open_soon(present);
  if (stop.kind == Trigger::Kind::time)
    plan_.close(plan_.count(), latest().span.start + stop.time, StopCause::duration);
  if (stop.kind == Trigger::Kind::step) counted_ = {plan_.count(), stop.occurrence, 0};
  return {true, status(present)};
}

uint32_t WindowCoordinator::open_for_slowdown(Time length) {
  const Time present = now().value_or(Time(0));
  if (settings_.start.kind != Trigger::Kind::slow || session_.unasked || job_has_ended_ ||
      has_open(present) || !plan_.may_open_more())
    return 0;
  open_soon(present);
  if (settings_.stop.kind == Trigger::Kind::slow)
    plan_.close(plan_.count(), latest().span.start + length, StopCause::duration);
  return plan_.count();
}

// The window opens in the middle of a step, and closes in the middle of the one after its last whole one. By
// then the GPU has usually finished that.
void WindowCoordinator::count_step(const PulsedStep& step) {
  has_steps_ = true;
  if (counted_.window == 0 || counted_.window != plan_.count()) return;
  const Time each = step.length / step.count;
  for (uint32_t back = step.count; back-- > 0 && counted_.ends <= counted_.steps;) {
    const Time end = step.end - back * each;
    if (end >= latest().span.start && ++counted_.ends > counted_.steps)
      plan_.close(counted_.window, end + each / 2, StopCause::duration);
  }
}

std::pair<bool, std::string> WindowCoordinator::command(const std::string& verb, const std::string& length) {
  const Time present = now().value_or(Time(0));
  if (job_has_ended_) return {verb == "status", "the job has ended, and its report is being written"};
  if (verb == "start") return start(length, present);
  if (verb == "stop") {
    const Window last = latest();
    const bool had_opened = last.span.start < present;
    if (!has_open(present) || (settings_.start.kind == Trigger::Kind::time && !had_opened))
      return {false, "nothing to stop: " + status(present)};
    plan_.close(plan_.count(), present, StopCause::command);
    return {true, had_opened
                      ? fmt::format(
                            "window {} closed after {}; its report follows in the job's log, and in {}",
                            plan_.count(), format_time(plan_.windows().back().span.length()), session_.folder)
                      : fmt::format("window {} is called off before it opened", plan_.count())};
  }
  return {true, status(present)};
}

Window WindowCoordinator::latest() const {
  return plan_.count() > 0 ? plan_.windows().back() : Window{0, {-never, -never}};
}

std::string WindowCoordinator::status(Time now) const {
  const Window last = latest();
  const std::string next = plan_.may_open_more()
                               ? ", and the next waits for " + describe_trigger(settings_.start, "start")
                               : ", and it was the last";
  if (last.is_cancelled()) return fmt::format("window {} was called off", last.index) + next;
  const bool is_counted = counted_.window == last.index && last.span.end == never;
  if (now < last.span.start) {
    const std::string length = is_counted ? counted(counted_.steps, "step") : format_time(last.span.length());
    return fmt::format("window {} opens in {}{}", last.index, format_time(last.span.start - now),
                       is_counted || last.span.end != never ? ", for " + length : "");
  }
  if (is_counted)
    return fmt::format("window {} has been open for {}, and closes after {}", last.index,
                       format_time(now - last.span.start), counted(counted_.steps, "step"));
  if (now < last.span.end) {
    return fmt::format("window {} has been open for {}, {}", last.index, format_time(now - last.span.start),
                       last.span.end == never ? "until " + describe_trigger(settings_.stop, "stop")
                                              : "and closes in " + format_time(last.span.end - now));
  }
  const std::string past =
      last.index == 0 ? "no window has opened"
                      : fmt::format("window {} closed {} ago", last.index, format_time(now - last.span.end));
  return past + next;
}

void WindowCoordinator::end_with_job() {
  job_has_ended_ = true;
  plan_.close(plan_.count(), now().value_or(Time(0)), StopCause::exit);
}

std::vector<Fields> WindowCoordinator::take_updates() {
  if (!ahead_) return {};
  plan_.advance(monotonic_now() - *ahead_);
  std::vector<Fields> updates;
  if (sent_armed_for_ != armed_for_) updates.push_back(window_message(collector_message::arm, armed_for_));
  sent_armed_for_ = armed_for_;
  for (size_t index = sent_.size() - std::min(sent_.size(), changeable_windows); index < plan_.count();
       ++index) {
    const Window& window = plan_.windows()[index];
    if (index < sent_.size() && sent_[index] == window) continue;
    sent_.resize(std::max(sent_.size(), index + 1));
    write_to_journal(sent_[index] = window);
    updates.push_back(window_message(window_update, window.index, window.span.end, window.cause));
    updates.back()["start"] = to_field(window.span.start);
  }
  if (!updates.empty()) publish();
  return updates;
}

std::optional<uint32_t> WindowCoordinator::take_closed() {
  const uint32_t before = closed_;
  while (closed_ < plan_.count() && plan_.windows()[closed_].recorded_until() < now().value_or(-never))
    ++closed_;
  return closed_ > before && plan_.windows()[closed_ - 1].span.length() > Time(0) ? std::optional(closed_)
                                                                                  : std::nullopt;
}

void WindowCoordinator::adopt(const Fields& update) {
  if (field(update, "type") == window_update) {
    const Window window{
        window_in(update),
        {time_field(update, "start").value_or(never), time_field(update, "time").value_or(never)},
        static_cast<StopCause>(number_field(update, "cause").value_or(0))};
    plan_.adopt(window);
    write_to_journal(window);
  } else {
    armed_for_ = window_in(update);
  }
  publish();
}

void WindowCoordinator::write_to_journal(const Window& window) {
  journal_.write(
      recording::Window{window.index, window.span.start.count(), window.span.end.count(), window.cause});
}

void WindowCoordinator::publish() {
  if (!ahead_) return;
  Schedule schedule = schedule_of(plan_, *ahead_);
  schedule.armed = armed_for_ > plan_.count();
  node_.publish(schedule);
}

}  // namespace gpu_profile
