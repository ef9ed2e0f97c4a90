#include "core/analysis/problems/window_problems.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/problems/cut_recordings.hpp"
#include "core/analysis/ranges/pass.hpp"
#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/options/quantities.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {
namespace {

using recording::StopCause;
using Kind = Trigger::Kind;

// A kept stretch is a little shorter than was asked for anyway, since killed ranks lose their last moments.
constexpr Percent least_of_kept_time{90};
// Tracing starts inside cuInit, before there can be any work, so this much of each end of a process is not
// judged.
constexpr Time process_start_up = 2s;
// A process's own trigger takes this long to turn tracing on.
constexpr Time time_to_start_tracing = 100ms;
// A rank that is waiting for the others has nothing to miss in the moment that the news of a window takes.
constexpr Time most_untraced_time = 20ms;

std::string range_trigger_sentence(const Trigger& wanted, const Summary& summary) {
  constexpr size_t most_names = 30;  // it stays a sentence
  uint64_t matches = 0;
  std::set<std::string> names;
  for (const RankSummary& rank : summary.ranks) {
    matches = std::max(matches, rank.process.trigger.matches);
    for (const std::string& name : split(rank.process.trigger.names_seen, ',')) {
      if (names.size() < most_names) names.emplace(trim(name));
    }
  }
  if (names.empty()) return "The program has no NVTX ranges; add some, or give --gpu-profile-start a delay.";
  return (matches == 0 ? fmt::format("No range is named '{}'.", wanted.glob)
                       : fmt::format("'{}' matched at most {} in a rank, not {}.", wanted.glob,
                                     counted(matches, "time"), wanted.occurrence)) +
         " Correct --gpu-profile-start; the ranges seen were: " + join({names.begin(), names.end()}, ", ") +
         ".";
}

std::string step_trigger_sentence(const Trigger& wanted, const Summary& summary) {
  uint64_t steps = 0;
  for (const RankSummary& rank : summary.ranks) steps = std::max(steps, rank.process.trigger.matches);
  if (steps == 0)
    return "No steps were found while the program ran. Name the range that is a step with "
           "--gpu-profile-step, "
           "or give --gpu-profile-start a delay.";
  return fmt::format(
      "The program made {}, and the window was to open at step {}. Choose an earlier --gpu-profile-start.",
      counted(steps, "step"), wanted.occurrence);
}

Problem no_window(const Settings& settings, const Inventory& inventory, const Summary& summary) {
  const Trigger& start = settings.start;
  const std::string lack = settings.watch ? "No window opened: " : "Nothing was recorded: ";
  if (std::any_of(summary.ranks.begin(), summary.ranks.end(),
                  [&](const RankSummary& rank) { return is_cut(rank, inventory, summary); })) {
    return {"trigger-never-fired",
            {},
            {},
            lack + "the start trigger had not fired by where the recordings end. " +
                (start.kind == Kind::range  ? range_trigger_sentence(start, summary)
                 : start.kind == Kind::step ? step_trigger_sentence(start, summary)
                                            : "If a rank called cudaProfilerStart just before it was killed, "
                                              "let it live a second longer.")};
  }
  if (start.kind == Kind::manual && !inventory.windows.empty()) {
    const char* what = inventory.windows.rbegin()->second.is_cancelled() ? "'gpu-profile stop' called it off"
                                                                         : "the job ended";
    return {"window-never-opened",
            {},
            {},
            lack + fmt::format("a window opens about a second after 'gpu-profile start', and "
                               "{} before that.",
                               what)};
  }
  const std::string lead = lack + "the start trigger never fired. ";
  switch (start.kind) {
    case Kind::range: return {"trigger-never-fired", {}, {}, lead + range_trigger_sentence(start, summary)};
    case Kind::step: return {"trigger-never-fired", {}, {}, lead + step_trigger_sentence(start, summary)};
    case Kind::profiler_api:
      return {"trigger-never-fired",
              {},
              {},
              lead +
                  "No rank called cudaProfilerStart. Call torch.cuda.profiler.start() on any one, or choose "
                  "another --gpu-profile-start."};
    case Kind::manual:
      return {"trigger-never-fired",
              {},
              {},
              lead + "Run 'gpu-profile start " + (summary.job.empty() ? "local" : "JOB") +
                  "' while the job runs."};
    default:
      return {"window-never-opened",
              {},
              {},
              lack + fmt::format("the window was to open {} after launch, and the job or its "
                                 "recording ended before that. Choose an earlier --gpu-profile-start.",
                                 format_time(start.time))};
  }
}

void add_size_limits(ProblemList& list, const Session& session, const Window& window,
                     const Summary& summary) {
  const Settings settings = parse_settings(session.options);
  const auto too_large = [&](const std::string& what, const char* fix) {
    return fmt::format("{}, so the window closed for all ranks at {}. {}", what, format_time(window.span.end),
                       fix);
  };
  list.add_for(
      "max-size", summary.ranks,
      [&](const RankSummary& rank) { return rank.process.full_at.contains(window.index); },
      too_large("The recording reached its limit of " + format_size(settings.max_size),
                "Raise --gpu-profile-max-size, or pick a stretch with --gpu-profile-start and -stop."));
  if (window.cause == StopCause::max_job_size) {
    list.add({"max-size",
              {},
              {},
              too_large("The recordings reached this site's limit of " +
                            format_size(session.max_job_size.value_or(0)),
                        "Pick a stretch with --gpu-profile-start and -stop.")});
  }
  if (settings.keep && !reaches(window.span.length(), least_of_kept_time, *settings.keep)) {
    list.add_for(
        "max-size", summary.ranks,
        [&](const RankSummary& rank) { return rank.process.kept_from == window.span.start; },
        fmt::format("Only the last {} fit in {}. Raise --gpu-profile-max-size to keep more.",
                    format_time(window.span.length()), format_size(settings.max_size)));
  }
}

void add_absent_ranks(ProblemList& list, const Window& window, const Summary& summary) {
  for (const RankSummary& rank : summary.ranks) {
    if (rank.identity.latest && rank.process.ended && rank.process.alive.end < window.span.start) {
      list.add({"left-before-window",
                {rank.process.host},
                {rank.identity.rank},
                fmt::format("The process had exited when the window opened at {}, so it has no work in it. "
                            "Choose an earlier --gpu-profile-start to see it.",
                            format_time(window.span.start))});
    }
  }
  const auto late = [&](const RankSummary& rank) {
    const ProcessInfo& process = rank.process;
    const auto own = process.trigger.starts.find(window.index);
    const Time start =
        own == process.trigger.starts.end() ? window.span.start : own->second + time_to_start_tracing;
    const Interval due = Interval{start, window.span.end}.within(
        {process.alive.start + process_start_up, process.alive.end - process_start_up});
    const IntervalSet traced(process.traced);
    return process.problems.empty() && traced.length_within(due) + most_untraced_time < due.length();
  };
  list.add_for("window-missed", summary.ranks, late,
               "Tracing was off for part of the window, because the process learned of it too late.");
}

}  // namespace

void add_window_problems(ProblemList& list, const Inventory& inventory, const Summary& summary) {
  const Session session = to_session(inventory.session).value_or(Session());
  const Settings settings = parse_settings(session.options);
  // A window that waits for a command or a slowdown is only an offer.
  const bool needs_no_window =
      settings.start.kind == Kind::slow || (settings.watch && settings.start.kind == Kind::manual);
  if (!summary.window && !needs_no_window) list.add(no_window(settings, inventory, summary));
  list.add_for(
      "stop-without-start", summary.ranks,
      [](const RankSummary& rank) { return rank.process.trigger.stopped_before_start; },
      "cudaProfilerStop was called before any window had opened, and was ignored.");
  if (!summary.window) return;
  const Window& window = *summary.window;
  add_size_limits(list, session, window, summary);
  add_absent_ranks(list, window, summary);
  if (window.cause == StopCause::exit && settings.stop.kind == Kind::step) {
    list.add({"stop-never-fired",
              {},
              {},
              fmt::format("The window lasted until the job ended, which came before {} had been found in it.",
                          counted(settings.stop.occurrence, "whole step"))});
  }
  if (window.cause == StopCause::exit && settings.stop.kind == Kind::range) {
    list.add({"stop-never-fired",
              {},
              {},
              fmt::format("The window lasted until the job ended: '{}' did not end {} in it. {}",
                          settings.stop.glob, counted(settings.stop.occurrence, "time"),
                          ranges_sentence(summary))});
  }
}

}  // namespace gpu_profile
