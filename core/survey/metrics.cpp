#include "core/survey/metrics.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/base/text.hpp"
#include "core/survey/spool.hpp"

namespace gpu_profile {
namespace {

// Each series costs a Prometheus server memory, so a larger job has only the figures over all of its ranks.
constexpr size_t most_ranks_with_series = 64;
constexpr size_t longest_label_value = 200;

using MetricValue = std::optional<double>;

MetricValue in_seconds(std::optional<Time> time) {
  return time ? MetricValue(std::chrono::duration<double>(*time).count()) : std::nullopt;
}

// The format takes only UTF-8, and `printable` also leaves no line end.
std::string metric_label(std::string_view name, const std::string& value) {
  std::string label = std::string(name) + "=\"";
  for (const char letter : printable(abridged(value, longest_label_value))) {
    if (letter == '\\' || letter == '"') label += '\\';
    label += letter;
  }
  return label + '"';
}

class Exposition {
 public:
  // "job" is Prometheus's own label. A requeued job keeps its id and its steps', so those are not enough.
  explicit Exposition(const Session& session)
      : common_(metric_label("slurm_job", session.job) + "," + metric_label("slurm_step", session.step) +
                "," + metric_label("profile", profile_id(session))) {}

  // node_exporter refuses files that differ in the help of a name, so a released text must never change.
  Exposition& family(std::string_view name, std::string_view help) {
    name_ = "gpu_profile_" + std::string(name);
    head_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                        name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  // What is not known is left out.
  void add(MetricValue value, const std::string& labels = "") {
    if (!value || !std::isfinite(*value)) return;
    text_ += std::exchange(head_, "");
    text_ += fmt::format("{}{{{}{}{}}} {}\n", name_, common_, labels.empty() ? "" : ",", labels, *value);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string common_, name_, head_, text_;
};

// The highest among a rank's GPUs.
MetricValue of_busiest_gpu(const WatchedRank& rank, MetricValue (*read)(const GpuState&)) {
  MetricValue highest;
  for (const GpuState& gpu : rank.gpus) highest = std::max(highest, read(gpu));
  return highest;
}

struct RankGauge {
  const char* name;
  const char* help;
  MetricValue (*read)(const WatchedRank&);
};

constexpr std::array rank_gauges{
    RankGauge{"gpu_use_ratio", "The share of the time in which a kernel runs on a rank's GPU, by NVML",
              [](const WatchedRank& rank) {
                return of_busiest_gpu(rank, [](const GpuState& gpu) {
                  return gpu.use_percent ? MetricValue(*gpu.use_percent / 100.0) : std::nullopt;
                });
              }},
    RankGauge{"gpu_memory_used_bytes", "What all processes use of the memory of a rank's GPU",
              [](const WatchedRank& rank) {
                return of_busiest_gpu(rank, [](const GpuState& gpu) { return MetricValue(gpu.used_bytes); });
              }},
    RankGauge{"gpu_memory_size_bytes", "The size of the memory of a rank's GPU",
              [](const WatchedRank& rank) {
                return of_busiest_gpu(rank, [](const GpuState& gpu) { return MetricValue(gpu.total_bytes); });
              }},
    RankGauge{"peak_allocated_bytes", "The most that PyTorch has had allocated in a rank",
              [](const WatchedRank& rank) {
                return rank.allocator ? MetricValue(rank.allocator->highest) : std::nullopt;
              }},
    RankGauge{"reserved_bytes", "What PyTorch's allocator holds in a rank",
              [](const WatchedRank& rank) {
                return rank.allocator ? MetricValue(rank.allocator->reserved) : std::nullopt;
              }},
    RankGauge{"lateness_seconds", "How long after the others a rank has lately entered its collectives",
              [](const WatchedRank& rank) { return in_seconds(rank.lateness); }},
};

void add_rank_gauge(Exposition& out, const RankGauge& gauge, const std::vector<const WatchedRank*>& ranks) {
  std::vector<double> values;
  for (const WatchedRank* rank : ranks) {
    if (const MetricValue value = gauge.read(*rank)) values.push_back(*value);
  }
  if (values.empty()) return;
  out.family(gauge.name, gauge.help + std::string(", over all ranks."));
  out.add(*std::min_element(values.begin(), values.end()), metric_label("of", "min"));
  out.add(std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()),
          metric_label("of", "mean"));
  out.add(*std::max_element(values.begin(), values.end()), metric_label("of", "max"));
  if (ranks.size() > most_ranks_with_series) return;
  out.family("rank_" + std::string(gauge.name), gauge.help + std::string("."));
  std::set<Rank> given;
  for (const WatchedRank* rank : ranks) {
    if (!rank->rank || !given.insert(*rank->rank).second) continue;
    out.add(gauge.read(*rank), metric_label("rank", std::to_string(number(*rank->rank))) + "," +
                                   metric_label("node", rank->host));
  }
}

void add_step_metrics(Exposition& out, const RunWatch& watch) {
  const MetricValue length = in_seconds(watch.step_length);
  const MetricValue usual = in_seconds(watch.usual_length);
  if (watch.sign != StepSign::none) out.family("steps_total", "The steps that have ended.").add(watch.steps);
  out.family("step_seconds", "The length of the latest steps, without their stalls.").add(length);
  out.family("usual_step_seconds", "The length of a step before any slowdown.").add(usual);
  if (length && watch.state != RunState::unknown) {
    out.family("steps_per_second", "The rate of the latest steps; 0 while the job makes no progress.")
        .add(watch.state == RunState::running ? 1 / *length : 0);
  }
  if (length && usual) {
    out.family("step_trend_ratio", "The latest steps' length over the usual one.").add(*length / *usual);
  }
}

void add_alert_metrics(Exposition& out, const RunWatch& watch) {
  out.family("alerts_total", "The alerts that have been raised.");
  for (size_t kind = 0; kind < alert_kind_names.size(); ++kind)
    out.add(watch.alerts_raised.at(kind), metric_label("kind", alert_kind_names.at(kind)));
  out.family("active_alerts", "The alerts that have not ended, while the job runs.");
  for (const char* kind : alert_kind_names) {
    const auto is_active = [&](const Alert& alert) {
      return std::string_view(kind) == name_of(alert.kind) && !alert.ended && watch.state != RunState::ended;
    };
    out.add(std::count_if(watch.alerts.begin(), watch.alerts.end(), is_active), metric_label("kind", kind));
  }
}

}  // namespace

std::string metrics_text(const Session& session, const RunWatch& watch, Time now) {
  Exposition out(session);
  out.family("info", "The job's name.").add(1, metric_label("name", session.name));
  out.family("updated_timestamp_seconds", "When this file was written.").add(in_seconds(now));
  out.family("start_timestamp_seconds", "When the job step was launched.")
      .add(in_seconds(session.launched_wall));
  if (watch.progressed) {
    out.family("last_progress_timestamp_seconds", "When any rank last made progress.")
        .add(in_seconds(session.launched_wall + *watch.progressed));
  }
  out.family("state", "1 for the state that the job is in, and 0 for the others.");
  for (size_t state = 0; state < run_state_names.size(); ++state) {
    out.add(state == static_cast<size_t>(watch.state) ? 1 : 0,
            metric_label("state", run_state_names.at(state)));
  }
  add_step_metrics(out, watch);
  add_alert_metrics(out, watch);

  // The last readings of a rank that has ended would pass for current ones.
  std::vector<const WatchedRank*> running;
  for (const WatchedRank& rank : watch.ranks) {
    if (!rank.has_ended && watch.state != RunState::ended) running.push_back(&rank);
  }
  out.family("running_ranks", "The processes that use a GPU.").add(running.size());
  for (const RankGauge& gauge : rank_gauges) add_rank_gauge(out, gauge, running);
  return out.text();
}

}  // namespace gpu_profile
