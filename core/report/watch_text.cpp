#include "core/report/watch_text.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/watch/judge_run.hpp"
#include "core/report/overview.hpp"
#include "core/report/stack_views.hpp"
#include "core/report/text.hpp"
#include "core/report/text_grid.hpp"
#include "core/report/watch_json.hpp"

namespace gpu_profile {
namespace {

// Clocks fall by a few percent as a GPU warms, so a smaller change of the step is not given as one.
constexpr Percent least_change_of_step{3};
// The rank whose GPU is used least is named if it lies this many points below the mean.
constexpr double least_gap_in_use = 10;
// A program takes a moment to exit. A longer standstill at the end is told of, if it is also many steps long.
constexpr Time least_standstill_at_end = 30s;
constexpr int least_steps_of_standstill = 10;
// The job's log has room for a few lines.
constexpr size_t most_alerts_in_log = 3, most_alerts_in_line = 4;

std::string whose_gpu(const WatchedRank& rank, const RunWatch& watch) {
  if (watch.ranks.size() == 1) return "";
  return " on " + (rank.rank ? name_ranks({*rank.rank}) : rank.host);
}

std::string watched_steps_line(const WholeRun& run) {
  if (!run.steps && run.wants_no_steps) return "no steps were looked for, as --gpu-profile-step=none asks";
  if (!run.steps) {
    return run.watch->sign != StepSign::none
               ? "no step has ended"
               : "no steps were seen; if the program has some, put an NVTX range around each";
  }
  const WatchedSteps& steps = *run.steps;
  return fmt::format(
      "start-up {}; then {} of {} on average (median {}), from {}", format_long_time(steps.start),
      counted(run.watch->steps - std::min(run.watch->steps, steps.warm_up), "step"), format_time(steps.mean),
      format_time(steps.median), evidence_text(step_evidence(*run.watch)));
}

std::string trend_line(const WholeRun& run) {
  if (!run.steps || !run.steps->at_first || !run.watch->step_length) return "";
  // A host that runs ahead of its GPU issues its first steps in no time.
  if (2 * *run.steps->at_first < run.watch->usual_length.value_or(run.steps->median)) return "";
  const Time first = *run.steps->at_first, last = *run.watch->step_length,
             change = std::chrono::abs(last - first);
  return fmt::format(
      "a step took {} at first, and {} {}{}", format_time(first), format_time(last),
      run.watch->state == RunState::ended ? "in the end" : "lately",
      reaches(change, least_change_of_step, first)
          ? fmt::format(" ({} {})", format_share(change, first), last > first ? "longer" : "shorter")
          : "");
}

std::string tracing_line(const RunWatch& watch) {
  if (!watch.left_by_tracing) return "";
  const double percent = 100 * (*watch.left_by_tracing - 1);
  return percent < 1 ? "tracing has left the steps no slower"
                     : "tracing has left each step " + format_percent(percent) +
                           " longer, also between windows, since CUPTI stays loaded";
}

std::string pauses_line(const WholeRun& run) {
  if (!run.steps) return "";
  using Kind = JudgedStalls::Kind;
  std::vector<std::string> parts;
  for (const auto& [kind, noun, words] :
       {std::tuple(Kind::fault, "stall", "{} cost {} ({})"),
        {Kind::other_work, "pause", "{} for other GPU work, such as evaluation, took {}"},
        {Kind::may_await_requests, "pause", "{} that may be for requests took {} ({})"}}) {
    uint64_t count = 0;
    Time lost{0};
    const JudgedStalls* costliest = nullptr;
    for (const JudgedStalls& stalls : run.stalls) {
      if (stalls.kind != kind) continue;
      if (costliest == nullptr) costliest = &stalls;
      count += stalls.seen.count;
      lost += stalls.seen.lost;
    }
    if (costliest == nullptr) continue;
    parts.push_back(fmt::format(fmt::runtime(words), counted(count, noun), format_long_time(lost),
                                format_share(lost, run.steps->total)));
    // A finding names its line itself.
    if (const auto& where = costliest->finding.where;
        kind != Kind::other_work && where && !costliest->is_costly)
      parts.back() += (costliest->seen.lost < lost ? ", the most at " : ", at ") + frame_text(where->frame);
  }
  return join(parts, "; ");
}

std::string standstill_line(const Summary& summary) {
  const RunWatch& watch = *whole_run_of(summary).watch;
  const Time length = watch.until - watch.progressed.value_or(watch.until);
  const bool is_short =
      length < least_standstill_at_end || length / least_steps_of_standstill < watch.step_length;
  return is_short || has_hang(summary.findings)
             ? ""
             : "no progress was seen in the last " + format_long_time(length);
}

std::string use_phrase(const RunWatch& watch) {
  double sum = 0, count = 0, lowest = 0;
  const WatchedRank* least = nullptr;
  for (const WatchedRank& rank : watch.ranks) {
    if (!rank.mean_use_percent) continue;
    sum += *rank.mean_use_percent;
    ++count;
    if (least == nullptr || *rank.mean_use_percent < lowest)
      std::tie(least, lowest) = std::pair(&rank, *rank.mean_use_percent);
  }
  if (least == nullptr) return "";
  return "GPU use " + format_percent(sum / count) +
         (sum / count - lowest >= least_gap_in_use
              ? ", but " + format_percent(lowest) + whose_gpu(*least, watch)
              : "");
}

// What NVML last said may be from after the program has freed its memory, so the allocator's peak comes
// first.
std::string watched_memory_phrase(const RunWatch& watch) {
  const auto bytes = [](uint64_t count) { return format_bytes(static_cast<double>(count)); };
  const auto peak_of = [](const WatchedRank& rank) { return rank.allocator ? rank.allocator->highest : 0; };
  const auto highest =
      std::max_element(watch.ranks.begin(), watch.ranks.end(),
                       [&](const auto& a, const auto& b) { return peak_of(a) < peak_of(b); });
  if (highest != watch.ranks.end() && peak_of(*highest) > 0) {
    const uint64_t size = highest->gpus.size() == 1 ? highest->gpus[0].total_bytes.value_or(0) : 0;
    return "memory: up to " + bytes(peak_of(*highest)) + (size > 0 ? " of " + bytes(size) : "") +
           " allocated" + whose_gpu(*highest, watch);
  }
  const auto [rank, gpu] = fullest_gpu(watch);
  if (gpu == nullptr) return "";
  return fmt::format("memory: {} of {} last in use{}", bytes(gpu->used_bytes.value_or(0)),
                     bytes(gpu->total_bytes.value_or(0)), whose_gpu(*rank, watch));
}

std::string throttled_line(const RunWatch& watch) {
  uint8_t causes = 0;
  std::set<Rank> ranks;
  for (const WatchedRank& rank : watch.ranks) {
    for (const GpuState& gpu : rank.gpus) {
      causes |= gpu.throttling;
      if (gpu.throttling != 0 && rank.rank) ranks.insert(*rank.rank);
    }
  }
  if (throttling_text(causes).empty()) return "";
  return "last seen throttled by " + throttling_text(causes) +
         (ranks.empty() ? "" : ": " + name_ranks({ranks.begin(), ranks.end()}));
}

std::string why_no_window_opened(const WholeRun& run) {
  if (!run.slowdowns.empty()) return "";
  if (!run.steps) return "None opened, since a slowdown cannot be seen without steps. ";
  if (!run.watch->usual_length) return "None opened, since there were too few steps to tell a slowdown by. ";
  return "None opened, since no slowdown was seen. ";
}

bool is_told_by_finding(const Alert& alert, const Summary& summary) {
  const std::vector<JudgedSlowdown>& slowdowns = whole_run_of(summary).slowdowns;
  if (alert.kind == AlertKind::hang) return !alert.ended && has_hang(summary.findings);
  return alert.kind == AlertKind::slowdown &&
         (whole_run_of(summary).change ||
          std::any_of(slowdowns.begin(), slowdowns.end(), std::mem_fn(&JudgedSlowdown::is_costly)));
}

}  // namespace

std::string watch_headline(const Summary& summary) {
  const RunWatch& watch = *whole_run_of(summary).watch;
  std::set<Rank> ranks;
  std::set<std::string_view> hosts;
  for (const RankSummary& rank : summary.ranks) {
    ranks.insert(rank.identity.rank);
    hosts.insert(rank.process.host);
  }
  return fmt::format("watched {} of {} on {} for {}{}", format_count(ranks.size()),
                     counted(static_cast<uint64_t>(summary.expected_ranks), "rank"),
                     counted(hosts.size(), "node"), format_long_time(watch.until),
                     watch.state == RunState::ended ? "" : ", and the job was still running then");
}

std::vector<std::string> watch_lines(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  std::vector<std::string> gpus{use_phrase(*run.watch), watched_memory_phrase(*run.watch)};
  std::erase(gpus, "");
  std::vector<std::string> lines{
      watched_steps_line(run),    trend_line(run),
      tracing_line(*run.watch),   pauses_line(run),
      standstill_line(summary),   join(gpus, "; "),
      throttled_line(*run.watch), summary.window ? "" : failure_phrase(summary.main_ranks())};
  std::erase(lines, "");
  return lines;
}

std::string window_offer(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  const std::string lead =
      "Only a window tells where the time of a usual step goes, and which rank the others wait for. ";
  if (run.awaits_slowdown) {
    return lead + why_no_window_opened(run) + "To open one in any case, give --gpu-profile-start a delay" +
           (run.steps ? " or step:N." : ".");
  }
  const std::string job = summary.job.empty()                   ? "local"
                          : run.watch->state == RunState::ended ? "JOB"
                                                                : summary.job;
  return lead + "Open one with 'gpu-profile start " + job +
         " --for 10s' while the job runs, or with --gpu-profile-start=slow.";
}

Findings told_findings_of_watch(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  Findings findings = summary.window ? costly_findings(run) : summary.findings;
  for (Finding& finding : findings)
    finding.text = told_with_saving(finding, run.steps ? run.steps->mean : Time(0));
  return findings;
}

std::string watch_text(const Summary& summary, size_t most) {
  std::string text = "gpu-profile: " + watch_headline(summary) + "\n";
  for (const std::string& line : watch_lines(summary)) text += paragraph("  ", line);
  const Findings findings = told_findings_of_watch(summary);
  if (!summary.window) return text + findings_text(findings, most);
  // The numbers are for the window's findings.
  for (size_t index = 0; index < std::min(findings.size(), most); ++index)
    text += paragraph("  - ", findings[index].text);
  return text;
}

std::string throttling_text(uint8_t throttling) {
  namespace by = recording::throttled_by;
  std::vector<std::string> causes;
  for (const auto& [bit, name] :
       {std::pair(by::power, "power"), {by::heat, "heat"}, {by::hardware, "hardware"}}) {
    if ((throttling & bit) != 0) causes.emplace_back(name);
  }
  return listed(std::move(causes), "and");
}

std::string alert_text(const Alert& alert) {
  return fmt::format("{} at {}: {}", capitalised(name_of(alert.kind)), format_long_time(alert.at),
                     alert.text) +
         (alert.ended ? " It ended at " + format_long_time(*alert.ended) + "." : "");
}

std::string alerts_line(const WholeRun& run) {
  if (run.alerts.empty()) return "";
  std::vector<std::string> parts;
  if (run.alerts.size() > most_alerts_in_line) parts.emplace_back("...");
  for (const Alert& alert : std::span(run.alerts).last(std::min(run.alerts.size(), most_alerts_in_line)))
    parts.push_back(fmt::format("{} at {}{}", name_of(alert.kind), format_long_time(alert.at),
                                alert.ended ? " (ended)" : ""));
  uint64_t raised = 0;
  for (size_t kind = 0; run.watch && kind < alert_kind_names.size(); ++kind)
    raised += run.watch->alerts_raised.at(kind);
  return paragraph(
      "  ", counted(std::max<uint64_t>(raised, run.alerts.size()), "alert") + ": " + join(parts, ", "));
}

std::string brief_alerts_text(const Summary& summary) {
  const WholeRun& run = whole_run_of(summary);
  std::vector<const Alert*> untold;
  for (const Alert& alert : run.alerts) {
    if (!is_told_by_finding(alert, summary)) untold.push_back(&alert);
  }
  std::stable_partition(untold.begin(), untold.end(),
                        [](const Alert* one) { return one->ended.has_value(); });
  std::string text = alerts_line(run);
  for (const Alert* alert : std::span(untold).last(std::min(untold.size(), most_alerts_in_log)))
    text += paragraph("    ", alert_text(*alert));
  return text;
}

std::string all_alerts_text(const WholeRun& run) {
  constexpr size_t indent_of_ranks = 4;
  std::string text = run.alerts.empty() ? "" : "\nAlerts\n";
  for (const Alert& alert : run.alerts) {
    text += paragraph("  - ", alert_text(alert));
    for (const auto& [ranks, stack] : alert.stacks) {
      const std::optional<Where> where = where_in(stack, {});
      if (!where) continue;
      text +=
          std::string(indent_of_ranks, ' ') + capitalised(name_ranks(ranks)) + ":\n" +
          stack_lines(stack, alert.where && alert.where->stack == stack ? alert.where->frame : where->frame,
                      indent_of_ranks);
    }
  }
  return text;
}

}  // namespace gpu_profile
