#include "mpi_sync/run_watcher.hpp"

#include "core/analysis/watch/judge_run.hpp"
#include "core/model/wire.hpp"
#include "core/report/json.hpp"
#include "core/report/live_text.hpp"
#include "core/report/watch_file.hpp"
#include "core/report/watch_json.hpp"
#include "core/survey/publish.hpp"
#include "mpi_sync/tree_exchange.hpp"

namespace gpu_profile {
namespace {

// An agent passes its children's news on in this many messages for each period, so that a deep tree delays it
// by about one period.
constexpr int sendings_per_period = 8;
// The files are written every second at first, and less often as the job gets older, to spare a shared disk.
constexpr int publishings_per_age = 20, least_periods_per_publishing = 4;
constexpr Time longest_publishing_period = 10s;

}  // namespace

RunWatcher::RunWatcher(const Parts& parts)
    : parts_(parts),
      settings_(parse_settings(parts.session.options)),
      period_(news_period(parts.tree.size())),
      node_(parts.tree.index(), parts.tree.size(), settings_.user_code) {}

void RunWatcher::gather_news() {
  while (const auto message = parts_.tree.take(Tag::news)) unsent_.add(from_wire<WatchNews>(message->bytes));
  const std::optional<Time> ahead = parts_.windows.ahead();
  if (!ahead) return;
  for (auto& [pid, identity, pulse] : parts_.node.take_pulses())
    pulse ? node_.add(pid, identity, std::move(*pulse), *ahead) : node_.end(pid);
  if (!next_news_.passed()) return;
  next_news_ = Deadline(period_);
  unsent_.add(node_.take_news(monotonic_now() - *ahead));
}

void RunWatcher::progress() {
  gather_news();
  if (const std::optional<Time> now = parts_.windows.now(); job_ && now) follow_job(*job_, *now);
  if (job_ || unsent_.processes.empty() || !next_sending_.passed()) return;
  next_sending_ = Deadline(period_ / sendings_per_period);
  parts_.tree.send(parts_.tree.parent(), Tag::news, to_wire(std::exchange(unsent_, {})));
}

void RunWatcher::follow_job(JobMonitor& job, Time now) {
  job.add(std::exchange(unsent_, {}), now);
  for (const PulsedStep& step : job.take_steps()) parts_.windows.count_step(step);
  if (next_following_.passed()) {
    next_following_ = Deadline(period_);
    job.follow(now);
  }
  if (job.take_stacks_wanted()) parts_.stacks.ask_for_watch();
  if (const std::optional<JobStacks> stacks = parts_.stacks.take_answer_for_watch())
    job.add_stacks(*stacks, now);
  if (const std::optional<Time> length = job.take_window_wanted())
    job.set_window(parts_.windows.open_for_slowdown(*length));
  tell_alerts(job);
  if (!next_publishing_.passed() ||
      (publishing_.valid() && publishing_.wait_for(0s) != std::future_status::ready))
    return;
  next_publishing_ = Deadline(std::max(least_periods_per_publishing * period_,
                                       std::min(now / publishings_per_age, longest_publishing_period)));
  try {
    // A disk may stall, and the agent must not.
    publishing_ = std::async(std::launch::async, publish, parts_.session, parts_.folder, job.describe(now));
  } catch (const std::system_error&) {
    // There is no thread to be had just now.
  }
}

void RunWatcher::tell_alerts(JobMonitor& job) {
  for (const Alert& alert : job.take_alerts()) {
    Fields message{{"type", agent_message::alert},
                   {"kind", name_of(alert.kind)},
                   {"text", alert_log_text(alert)},
                   {"json", json_text(alert_json(alert))}};
    if (alert.ended) message["ended"] = "1";
    parts_.supervisor.send(message);
    publish_soon();
  }
}

std::string RunWatcher::publish(const Session& session, const std::string& folder, const RunWatch& watch) {
  const Settings settings = parse_settings(session.options);
  if (watch.ranks.empty()) return "";
  std::string error;
  try {
    if (is_watched_job(settings) || !watch.alerts.empty()) save_watch(folder, watch);
  } catch (const std::exception& failure) {
    error = failure.what();
  }
  if (settings.watch || !session.spool.empty()) publish_watch(session, folder, watch);
  return error;
}

RunWatch RunWatcher::describe() const {
  return job_ ? job_->describe(parts_.windows.now().value_or(Time(0))) : RunWatch();
}

void RunWatcher::finish(bool runs_on, Deadline deadline) {
  next_news_ = Deadline(0s);
  gather_news();
  // A parent comes before its children, and what it holds of their news is the older.
  const std::vector<std::string> last =
      TreeExchange(parts_.tree, deadline).gather(to_wire(std::exchange(unsent_, {})));
  if (!job_) return;
  const Time now = parts_.windows.now().value_or(Time(0));
  for (const std::string& news : last) job_->add(from_wire<WatchNews>(news), now);
  if (!runs_on) job_->end(now);
  tell_alerts(*job_);
  if (publishing_.valid()) publishing_.wait();
  if (const std::string error = publish(parts_.session, parts_.folder, describe()); !error.empty())
    parts_.node.add_problem("write-failed",
                            "The end of the run's steps and alerts could not be saved: " + error + ".");
}

}  // namespace gpu_profile
