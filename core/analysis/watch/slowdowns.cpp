#include "core/analysis/watch/slowdowns.hpp"

#include <fmt/core.h>

#include "core/analysis/watch/watched_line.hpp"

namespace gpu_profile {
namespace {

// A figure that moves by less than this is as it was. The wait is measured against the time that was added.
constexpr Percent least_change_of_pace{3}, least_change_of_wait{10};
// A slowdown that has ended is a finding from this part of the run on, as a drift is.
constexpr Percent least_cost_of_slowdown{3};
// A finding that costs between these parts of the added time explains about that time.
constexpr Percent least_of_added_time{70}, most_of_added_time{150};

bool has_moved(double before, double after) {
  return exceeds(std::abs(after - before), least_change_of_pace, before);
}

// What has changed, and then what has not.
std::string pace_sentences(const Pace& before, const Pace& after) {
  std::vector<std::string> changed, same;
  const auto add = [&](const std::string& what, const std::string& from, const std::string& to,
                       bool has_changed) {
    if (has_changed) changed.push_back(fmt::format("{} went from {} to {}", what, from, to));
    if (!has_changed) same.push_back(fmt::format("{} ({})", what, to));
  };
  if (before.waited > Time(0) || after.waited > Time(0)) {
    add("the wait for the GPU", format_time(before.waited), format_time(after.waited),
        reaches(std::chrono::abs(after.waited - before.waited), least_change_of_wait,
                after.length - before.length));
  }
  if (before.launches > 0 || after.launches > 0) {
    const auto count = [](double launches) {
      return format_count(static_cast<uint64_t>(std::llround(launches)));
    };
    add("the launches in a step", count(before.launches), count(after.launches),
        has_moved(before.launches, after.launches));
  }
  if (before.sm_clock_mhz && after.sm_clock_mhz) {
    add("the GPU's clock", format_count(*before.sm_clock_mhz), format_count(*after.sm_clock_mhz) + " MHz",
        has_moved(*before.sm_clock_mhz, *after.sm_clock_mhz));
  }
  return (changed.empty() ? "" : " " + capitalised(listed(changed, "and")) + ".") +
         (same.empty() ? "" : " " + capitalised(listed(same, "and")) + " did not change.");
}

void add_grown_line(JudgedSlowdown& judged, const UserCode& user_code) {
  const GrownLine grown = judged.seen.line.value_or(GrownLine());
  const WatchedLine line = watched_line(grown.stack, user_code);
  const Pace &before = judged.seen.before, &after = judged.seen.after;
  // The samples only estimate what the wait for the GPU measures.
  const bool is_refuted = grown.waits_for_gpu && !reaches(after.waited - before.waited, least_change_of_wait,
                                                          after.length - before.length);
  if (line.place.words.empty() || is_refuted) return;
  Finding& finding = judged.finding;
  judged.line = line.place.where;
  finding.text += fmt::format(" What grew is the time {}: from {} to {} a step.", line.place.words,
                              format_time(grown.before), format_time(grown.after));
  if (grown.waits_for_gpu || line.kind.activity == Activity::other_ranks) {
    finding.text += " That line only waits, so the cause lies in the GPU's work or in other ranks.";
    return;
  }
  finding.where = line.place.where;
  // The thread's state is not known, so a stack that shows no activity may be running or blocked.
  if (line.kind.activity != Activity::code) finding.reason = reason_of(line.kind.activity);
}

uint64_t steps_slowed(const Slowdown& slowdown, const RunWatch& watch) {
  const Interval slow{slowdown.since, slowdown.ended.value_or(never)};
  double steps = 0;
  for (const StepStretch& stretch : watch.history) {
    const Interval span{stretch.start, stretch.start + stretch.length};
    steps += static_cast<double>(stretch.count) * ratio(span.within(slow).length(), span.length());
  }
  return static_cast<uint64_t>(std::llround(steps));
}

// A host that waits longer for its GPU is not what holds that GPU up.
bool may_be_cause(const Finding& finding, bool waits_longer) {
  return finding.kind != "profiler-overhead" &&
         !(waits_longer && (finding.kind == "idle-gap" || finding.kind == "launch-bound"));
}

bool is_same_line(const std::optional<Where>& one, const std::optional<Where>& other) {
  return one && other && one->frame.file == other->frame.file && one->frame.line == other->frame.line &&
         (one->frame.line != 0 || one->frame.function == other->frame.function);
}

}  // namespace

JudgedSlowdown judge_slowdown(const Slowdown& slowdown, const RunWatch& watch, const UserCode& user_code) {
  const Time added = slowdown.after.length - slowdown.before.length;
  JudgedSlowdown judged{slowdown, {}, {.kind = "slowdown", .ranks = {}, .text = ""}};
  Finding& finding = judged.finding;
  if (slowdown.rank) finding.ranks = {*slowdown.rank};
  finding.text = fmt::format("From about step {}, at {}{}, a step takes {} instead of {} ({} longer).",
                             format_count(slowdown.step), format_long_time(slowdown.since),
                             slowdown.ended ? ", until " + format_long_time(*slowdown.ended) : "",
                             format_time(slowdown.after.length), format_time(slowdown.before.length),
                             format_share(added, slowdown.before.length));
  if (const auto steps = watched_steps(watch)) {
    const Time cost = added * static_cast<int64_t>(steps_slowed(slowdown, watch));
    finding.cost_total = cost;
    finding.cost_per_step = Time(std::llround(ratio(cost, 1ns) / static_cast<double>(steps->steady)));
    judged.is_costly = !slowdown.ended || reaches(cost, least_cost_of_slowdown, steps->total);
  }
  if (slowdown.rank) finding.text += " The others wait for " + name_ranks(finding.ranks) + ".";
  add_grown_line(judged, user_code);
  finding.text += pace_sentences(slowdown.before, slowdown.after);
  return judged;
}

WindowChange change_before(JudgedSlowdown slowdown, const Program& window) {
  WindowChange change{std::move(slowdown), {}, ""};
  const Finding& told = change.slowdown.finding;
  change.text = "This window opened because the steps slowed. " + told.text;
  const Findings& findings = window.findings;
  const auto same = std::find_if(findings.begin(), findings.end(), [&](const Finding& one) {
    return one.cost_per_step && is_same_line(one.where, told.where);
  });
  const auto first = std::find_if(findings.begin(), findings.end(),
                                  [](const Finding& one) { return one.cost_per_step.has_value(); });
  const Pace &before = change.slowdown.seen.before, &after = change.slowdown.seen.after;
  const Time added = after.length - before.length;
  const bool waits_longer = reaches(after.waited - before.waited, least_of_added_time, added);
  const Time cost = first == findings.end() ? Time(0) : first->cost_per_step.value_or(Time(0));
  if (same != findings.end()) {
    change.finding = same - findings.begin();
    change.text += fmt::format(" Finding {} is about that line.", *change.finding + 1);
  } else if (!told.where && first != findings.end() && may_be_cause(*first, waits_longer) &&
             reaches(cost, least_of_added_time, added) && !exceeds(cost, most_of_added_time, added)) {
    change.finding = first - findings.begin();
    change.text += fmt::format(" Finding {} costs {} a step, which is about the time that was added.",
                               *change.finding + 1, format_time(cost));
  } else if (!told.where) {
    change.text += waits_longer ? " To see which kernels or collectives have grown, compare this window with "
                                  "one of a healthy run in 'gpu-profile diff'."
                                : " Neither the watch's samples nor the findings tell the cause.";
  }
  change.text += " The window's own steps also include the cost of tracing.";
  return change;
}

}  // namespace gpu_profile
