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

std::pair<bool, std::string> WindowCoordinator::command(const std::string& verb) {
  const Time present = now().value_or(Time(0));
  if (job_has_ended_) return {verb == "status", "the job has ended, and its report is being written"};
  const Window last = latest();
  const bool has_open = last.span.end > present && !last.is_cancelled();
  if (verb == "start") {
    if (has_open || settings_.start.kind != Trigger::Kind::manual || !plan_.may_open_more())
      return {
          false,
          "cannot start: " + status(present) +
              (has_open || !plan_.may_open_more() ? "" : "; it was not given --gpu-profile-start=manual")};
    plan_.open(plan_.count() + 1, present + lead_in + propagation_margin);
  } else if (verb == "stop") {
    const bool had_opened = last.span.start < present;
    if (!has_open || (settings_.start.kind == Trigger::Kind::time && !had_opened))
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
  if (now < last.span.start)
    return fmt::format("window {} opens in {}", last.index, format_time(last.span.start - now));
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
