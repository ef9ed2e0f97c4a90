#include "core/analysis/problems.hpp"

#include <fmt/core.h>

#include <set>

#include "core/analysis/problem_list.hpp"
#include "core/analysis/wording.hpp"
#include "core/control/session.hpp"
#include "core/options/quantities.hpp"
#include "core/placement/cpu_list.hpp"

namespace gpu_profile {
namespace {

using recording::StopCause;

void add_reported(ProblemList& list, const Inventory& inventory, const Summary& summary) {
  for (const Problem& problem : inventory.problems) list.add(problem);
  for (const RankSummary& rank : summary.ranks) {
    for (const auto& [kind, text] : rank.process.problems)
      list.add({kind, {rank.process.host}, {rank.identity.rank}, text});
  }
}

void add_nothing_recorded(ProblemList& list, const Inventory& inventory) {
  const auto explains = [](const Problem& problem) { return problem.kind != "agents-failed"; };
  if (std::any_of(inventory.problems.begin(), inventory.problems.end(), explains)) return;
  uint64_t collectors = 0;
  for (const HostInfo& host : inventory.hosts)
    collectors += static_cast<uint64_t>(host.collectors.value_or(0));
  list.add({"no-gpu-use",
            {},
            {},
            collectors > 0
                ? "No process used a GPU: CUDA was initialised, but no GPU was opened. Check that the job "
                  "asks for GPUs (--gpus-per-node) and that the program found them."
                : "No process used a GPU: none initialised CUDA with the profiler loaded. If the program "
                  "does use CUDA, check that nothing clears its environment, and that a container it runs "
                  "in can see gpu-profile's library folder."});
}

void add_missing_ranks(ProblemList& list, const Summary& summary) {
  std::set<Rank> present;
  for (const RankSummary& rank : summary.ranks) present.insert(rank.identity.rank);
  std::vector<Rank> missing;
  for (int rank = 0; rank < summary.expected_ranks; ++rank) {
    if (!present.contains(Rank{rank})) missing.push_back(Rank{rank});
  }
  if (missing.empty()) return;
  list.add(
      {"missing-ranks",
       {},
       missing,
       fmt::format(
           "No recording, so {} of {} ranks {} missing. They used no GPU, ended before they opened one, or "
           "wrote to a folder that only their node sees; then give 'gpu-profile report' every node's folder.",
           missing.size(), summary.expected_ranks, missing.size() == 1 ? "is" : "are")});
}

void add_window(ProblemList& list, const Inventory& inventory, const Summary& summary) {
  const Session session = to_session(inventory.session).value_or(Session());
  const Settings settings = parse_settings(session.options);
  const auto too_large = [&](const std::string& what, const char* fix) {
    return fmt::format("{}, so the window closed for all ranks at {}. {}", what,
                       format_time(summary.window ? summary.window->span.end : settings.start_delay), fix);
  };
  const auto is_full = [](const RankSummary& rank) { return rank.process.full_at.has_value(); };
  list.add_for(
      "max-size", summary.ranks, is_full,
      too_large("The recording reached its limit of " + format_size(settings.max_size),
                "Raise --gpu-profile-max-size, or pick a stretch with --gpu-profile-start and -stop."));
  if (summary.window && summary.window->cause == StopCause::max_job_size) {
    list.add({"max-size",
              {},
              {},
              too_large("The recordings reached this site's limit of " +
                            format_size(session.max_job_size.value_or(0)),
                        "Pick a stretch with --gpu-profile-start and -stop.")});
  }
  if (!summary.window) {
    list.add(
        {"window-never-opened",
         {},
         {},
         fmt::format(
             "Nothing was recorded: the window was to open {} after launch, and the job or its recording "
             "ended before that. Choose an earlier --gpu-profile-start.",
             format_time(settings.start_delay))});
  }
}

void add_gaps(ProblemList& list, const Summary& summary) {
  const Interval window = summary.window ? summary.window->span : Interval();
  uint64_t dropped = 0;
  uint64_t unfinished = 0;
  for (const RankSummary& rank : summary.ranks) {
    dropped += rank.process.dropped;
    unfinished += rank.unfinished;
  }
  list.add_for(
      "records-dropped", summary.ranks, [](const RankSummary& rank) { return rank.process.dropped > 0; },
      counted(dropped, "record") +
          " came faster than they could be written, and were dropped, so the figures "
          "are too low. Write to a faster disk with --gpu-profile-output, or leave the profiler's thread a "
          "CPU.");
  list.add_for(
      "recording-cut", summary.ranks,
      [&](const RankSummary& rank) { return !rank.process.ended && rank.process.whole_until < window.end; },
      "The process was killed, crashed or is still running. Its last moments, usually under a second, are "
      "missing.");
  list.add_for(
      "recording-damaged", summary.ranks, [](const RankSummary& rank) { return rank.process.damaged; },
      "Part of the recording is damaged, and was skipped. If the file was copied, copy it again.");
  list.add_for(
      "unfinished-work", summary.ranks, [](const RankSummary& rank) { return rank.unfinished > 0; },
      format_count(unfinished) +
          " of the kernels and copies had not finished at exit, or after 10 s. Their times are "
          "too short, or missing if they had not started.");
  const auto late = [&](const RankSummary& rank) {
    // Tracing starts inside cuInit, before there can be any work.
    constexpr Time start_up = 2s;
    const ProcessInfo& process = rank.process;
    const Interval due = window.within({process.alive.start + start_up, process.alive.end - start_up});
    return process.problems.empty() && due.length() > Time(0) &&
           (!process.traced || due.within(*process.traced) != due);
  };
  list.add_for("window-missed", summary.ranks, late,
               "Tracing was off for part of the window, because the node's agent was late and its wall clock "
               "is wrong.");
  list.add_for(
      "early-ranges-dropped", summary.ranks,
      [](const RankSummary& rank) { return rank.process.dropped_before_cuda > 0; },
      "Some NVTX ranges from before the GPU was opened were dropped. No GPU work is affected.");
}

void add_clocks(ProblemList& list, const Summary& summary) {
  for (const HostClock& clock : summary.clocks) {
    if (clock.error) continue;
    list.add({"wall-clocks",
              {clock.host},
              {},
              "No agent measured the clock, so times are aligned by wall clocks, which may be milliseconds "
              "apart."});
  }
}

void add_placement(ProblemList& list, const Summary& summary) {
  const auto is_far = [](const RankSummary& rank, const CpuList& cpus) {
    CpuList near;
    for (const GpuFigures& gpu : rank.gpus) near = either(near, gpu.gpu.near_cpus);
    return !near.empty() && !cpus.empty() && both(near, cpus).empty();
  };
  list.add_for(
      "far-from-gpu", summary.ranks, [&](const RankSummary& rank) { return is_far(rank, rank.process.cpus); },
      "No CPU that the process may use is near its GPU, which slows launches and copies. Ask for cores "
      "beside "
      "the GPUs (--gres-flags=enforce-binding), or correct your own binding.");
  const auto was_rescued = [&](const RankSummary& rank) {
    const auto& placement = rank.process.placement;
    return placement && is_far(rank, placement->cpus_before) && !is_far(rank, rank.process.cpus);
  };
  list.add_for("moved-near-gpu", summary.ranks, was_rescued,
               "Slurm had bound the task far from its GPU, and gpu-profile moved it, so the job may be "
               "slower unprofiled. "
               "Set --cpu-bind to the CPUs in the rank reports, or use --gpu-profile-bind=none to profile it "
               "as it is.");
}

}  // namespace

std::vector<Problem> find_problems(const Inventory& inventory, const Summary& summary) {
  ProblemList list;
  add_reported(list, inventory, summary);
  if (summary.ranks.empty()) {
    add_nothing_recorded(list, inventory);
  } else {
    add_missing_ranks(list, summary);
    add_window(list, inventory, summary);
    add_gaps(list, summary);
    add_clocks(list, summary);
    add_placement(list, summary);
  }
  std::vector<Problem> problems = list.worded();
  std::stable_partition(problems.begin(), problems.end(), leaves_profile_incomplete);
  return problems;
}

bool leaves_profile_incomplete(const Problem& problem) {
  static const std::set<std::string> advice{"agents-failed", "early-ranges-dropped", "far-from-gpu",
                                            "max-size",      "moved-near-gpu",       "wall-clocks"};
  return !advice.contains(problem.kind);
}

}  // namespace gpu_profile
