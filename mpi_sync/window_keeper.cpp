#include "mpi_sync/window_keeper.hpp"

#include <fmt/core.h>

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

using recording::StopCause;

// The values of the field "type" in the root's news.
constexpr const char* window_news = "window";

std::string awaited(const Trigger& trigger, const char* verb) {
  switch (trigger.kind) {
    case Trigger::Kind::profiler_api: return std::string("a call of cudaProfiler") + capitalised(verb);
    case Trigger::Kind::range: return fmt::format("the range '{}@{}'", trigger.glob, trigger.occurrence);
    case Trigger::Kind::manual: return fmt::format("'gpu-profile {}'", verb);
    default: return "the job's end";
  }
}

}  // namespace

WindowKeeper::WindowKeeper(const Session& session, NodeJournal& journal, NodeServer& node)
    : session_(session), settings_(parse_settings(session.options)), journal_(journal), node_(node) {}

void WindowKeeper::set_ahead(Time ahead) {
  ahead_ = ahead;
  publish();
}

std::optional<Time> WindowKeeper::now() const {
  return ahead_ ? std::optional(monotonic_now() - *ahead_) : std::nullopt;
}

bool WindowKeeper::is_open() const {
  return ahead_ && plan_.count() > 0 && plan_.windows().back().span.holds(monotonic_now() - *ahead_);
}

std::vector<Fields> WindowKeeper::take_requests(int nodes) {
  if (!ahead_) return {};
  std::vector<Fields> requests = node_.take_window_messages();
  for (Fields& request : requests)
    request["time"] = to_field(time_field(request, "time").value_or(*ahead_) - *ahead_);
  if (session_.max_job_size && next_size_check_.passed() && is_open()) {
    next_size_check_ = Deadline(250ms);
    // Each node may use its share, so that no agent has to hear from all the others.
    if (node_.recorded_bytes() >= *session_.max_job_size / static_cast<uint64_t>(nodes))
      requests.push_back(window_message(collector_message::close, plan_.count(), monotonic_now() - *ahead_,
                                        StopCause::max_job_size));
  }
  return requests;
}

void WindowKeeper::decide(const Fields& request) {
  if (field(request, "type") == collector_message::arm) armed_for_ = std::max(armed_for_, window_in(request));
  apply_window_message(request, Time(0), plan_);
}

std::pair<bool, std::string> WindowKeeper::command(const std::string& verb) {
  const Time present = now().value_or(Time(0));
  if (job_has_ended_) return {verb == "status", "the job has ended, and its report is being written"};
  const Window last = latest();
  const bool has_open = last.span.end > present && !last.is_called_off();
  if (verb == "start") {
    if (has_open || settings_.start.kind != Trigger::Kind::manual || !plan_.may_open_more())
      return {
          false,
          "cannot start: " + status(present) +
              (has_open || !plan_.may_open_more() ? "" : "; it was not given --gpu-profile-start=manual")};
    // The lead-in, and a moment for the news to reach every collector.
    plan_.open(plan_.count() + 1, present + lead_in + 200ms);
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

Window WindowKeeper::latest() const {
  return plan_.count() > 0 ? plan_.windows().back() : Window{0, {-never, -never}};
}

std::string WindowKeeper::status(Time now) const {
  const Window last = latest();
  const std::string next = plan_.may_open_more()
                               ? ", and the next waits for " + awaited(settings_.start, "start")
                               : ", and it was the last";
  if (last.is_called_off()) return fmt::format("window {} was called off", last.index) + next;
  if (now < last.span.start)
    return fmt::format("window {} opens in {}", last.index, format_time(last.span.start - now));
  if (now < last.span.end) {
    return fmt::format("window {} has been open for {}, {}", last.index, format_time(now - last.span.start),
                       last.span.end == never ? "until " + awaited(settings_.stop, "stop")
                                              : "and closes in " + format_time(last.span.end - now));
  }
  const std::string past =
      last.index == 0 ? "no window has opened"
                      : fmt::format("window {} closed {} ago", last.index, format_time(now - last.span.end));
  return past + next;
}

void WindowKeeper::end_with_job() {
  job_has_ended_ = true;
  plan_.close(plan_.count(), now().value_or(Time(0)), StopCause::exit);
}

std::vector<Fields> WindowKeeper::take_news() {
  if (!ahead_) return {};
  plan_.advance(monotonic_now() - *ahead_);
  std::vector<Fields> news;
  if (told_armed_for_ != armed_for_) news.push_back(window_message(collector_message::arm, armed_for_));
  told_armed_for_ = armed_for_;
  // Only the latest few can still change.
  constexpr size_t changeable = 64;
  for (size_t index = told_.size() - std::min(told_.size(), changeable); index < plan_.count(); ++index) {
    const Window& window = plan_.windows()[index];
    if (index < told_.size() && told_[index] == window) continue;
    told_.resize(std::max(told_.size(), index + 1));
    note(told_[index] = window);
    news.push_back(window_message(window_news, window.index, window.span.end, window.cause));
    news.back()["start"] = to_field(window.span.start);
  }
  if (!news.empty()) publish();
  return news;
}

std::optional<uint32_t> WindowKeeper::take_closed() {
  const uint32_t before = closed_;
  while (closed_ < plan_.count() && plan_.windows()[closed_].recorded_until() < now().value_or(-never))
    ++closed_;
  return closed_ > before && plan_.windows()[closed_ - 1].span.length() > Time(0) ? std::optional(closed_)
                                                                                  : std::nullopt;
}

void WindowKeeper::adopt(const Fields& news) {
  if (field(news, "type") == window_news) {
    const Window window{window_in(news),
                        {time_field(news, "start").value_or(never), time_field(news, "time").value_or(never)},
                        static_cast<StopCause>(number_field(news, "cause").value_or(0))};
    plan_.adopt(window);
    note(window);
  } else {
    armed_for_ = window_in(news);
  }
  publish();
}

void WindowKeeper::note(const Window& window) {
  journal_.write(
      recording::Window{window.index, window.span.start.count(), window.span.end.count(), window.cause});
}

void WindowKeeper::publish() {
  if (!ahead_) return;
  Schedule schedule = schedule_of(plan_, *ahead_);
  schedule.armed = armed_for_ > plan_.count();
  node_.publish(schedule);
}

}  // namespace gpu_profile
