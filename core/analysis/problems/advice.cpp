#include "core/analysis/problems/advice.hpp"

#include <set>

#include "core/analysis/counters/counters.hpp"
#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/placement/cpu_list.hpp"

namespace gpu_profile {
namespace {

// The work that was queued when tracing began has no launch. More than this part of the kernels, and a few
// besides for a short window, is not explained by that.
constexpr Percent most_work_without_launch{20};
constexpr uint64_t kernels_queued_at_start = 50;

void add_placement(ProblemList& list, const Summary& summary) {
  const auto is_far = [](const RankSummary& rank, const CpuList& cpus) {
    CpuList near;
    for (const DeviceTime& gpu : rank.gpus) near = either(near, gpu.gpu.near_cpus);
    return !near.empty() && !cpus.empty() && both(near, cpus).empty();
  };
  const auto is_held_back = [&](const RankSummary& rank) {
    const auto& placement = rank.process.placement;
    const auto is_planned = [&](const DeviceTime& used) {
      return std::count(placement->gpus.begin(), placement->gpus.end(), used.gpu.pci) > 0;
    };
    return placement && placement->left_alone.empty() && !is_far(rank, placement->allotted) &&
           std::none_of(rank.gpus.begin(), rank.gpus.end(), is_planned);
  };
  const std::string far =
      "No CPU that the process may use is near its GPU, which slows launches and copies. ";
  list.add_for(
      "far-from-gpu", summary.ranks,
      [&](const RankSummary& rank) { return is_far(rank, rank.process.cpus) && !is_held_back(rank); },
      far + "Ask for cores beside the GPUs (--gres-flags=enforce-binding), or correct your own binding.");
  list.add_for(
      "far-from-gpu", summary.ranks,
      [&](const RankSummary& rank) { return is_far(rank, rank.process.cpus) && is_held_back(rank); },
      far +
          "It was not moved, since other tasks have the cores there. Have it open the GPU that "
          "GPU_PROFILE_DEVICE names, or give each task its own with --gpus-per-task.");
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

void add_shared_gpus(ProblemList& list, const Summary& summary) {
  // By host, then UUID: the ranks that use each GPU that any rank there can see.
  std::map<std::string, std::map<std::string, std::vector<const RankSummary*>>> users;
  for (const RankSummary& rank : summary.ranks) {
    for (const GpuInfo& gpu : rank.process.gpus) users[rank.process.host][gpu.uuid];
    for (const DeviceTime& used : rank.gpus) users[rank.process.host][used.gpu.uuid].push_back(&rank);
  }
  const auto crowds = [&](const RankSummary& rank) {
    const auto& gpus = users[rank.process.host];
    if (rank.gpus.empty() ||
        std::none_of(gpus.begin(), gpus.end(), [](const auto& gpu) { return gpu.second.empty(); }))
      return false;
    const std::vector<const RankSummary*>& others = gpus.at(rank.gpus[0].gpu.uuid);
    return std::any_of(others.begin(), others.end(), [&](const RankSummary* other) {
      return other != &rank && other->process.alive.within(rank.process.alive).length() > Time(0);
    });
  };
  list.add_for("shared-gpu", summary.ranks, crowds,
               "Several ranks share one GPU while another on their node is idle. Have each select the device "
               "of its local "
               "rank, or use --gpu-profile-bind=single or --gpus-per-task=1.");
}

void add_helpers(ProblemList& list, const Inventory& inventory, const Summary& summary) {
  std::set<std::string> ranked;
  for (const RankSummary& rank : summary.ranks) ranked.insert(rank.process.file);
  for (const ProcessInfo& process : inventory.processes) {
    if (!process.worked() || ranked.contains(process.file)) continue;
    list.add({"not-ranks",
              {process.host},
              {},
              "A launcher or a rank's child process, such as a data loader, also ran work on a GPU. It is no "
              "rank, so that "
              "work is in the recordings but not in the figures."});
  }
}

// The collector had room at its start, but the program may have grown since.
void add_failures_under_limit(ProblemList& list, const Summary& summary) {
  for (const RankSummary& rank : summary.ranks) {
    const Ending& ending = rank.process.ending;
    if (rank.process.memory_limit.empty() || !ending.has_failed_by_itself()) continue;
    list.add({"failed-under-limit",
              {rank.process.host},
              {rank.identity.rank},
              "The process failed under '" + rank.process.memory_limit +
                  "', of which the collector took up to 330 MB. If it ran out of memory, raise that limit."});
  }
}

void add_unknown_ranks(ProblemList& list, const Inventory& inventory, const Summary& summary) {
  const std::vector<int> named = settings_of(inventory).ranks.value_or(std::vector<int>());
  std::set<Rank> known;
  for (int rank = 0; rank < summary.expected_ranks; ++rank) known.insert(Rank{rank});
  for (const RankSummary& rank : summary.ranks) known.insert(rank.identity.rank);
  std::vector<Rank> unknown;
  for (const int rank : named) {
    if (!known.contains(Rank{rank})) unknown.push_back(Rank{rank});
  }
  if (unknown.empty()) return;
  const bool none_is_whole = std::all_of(summary.ranks.begin(), summary.ranks.end(),
                                         [](const RankSummary& rank) { return rank.process.reduced; });
  list.add({"ranks-not-found",
            {},
            {},
            "--gpu-profile-ranks names " + name_ranks(unknown) + ", but the job has only " +
                name_ranks({known.begin(), known.end()}) +
                (none_is_whole ? ". So no rank kept its kernel timeline, and the kernels and findings are "
                                 "missing. Name one of the job's ranks, or leave the option out."
                               : ".")});
}

}  // namespace

void add_advice(ProblemList& list, const Inventory& inventory, const Summary& summary) {
  add_unknown_ranks(list, inventory, summary);
  add_shared_gpus(list, summary);
  add_placement(list, summary);
  add_helpers(list, inventory, summary);
  add_failures_under_limit(list, summary);
  for (const RankSummary& rank : summary.ranks) {
    for (const auto& [kind, text] : rank.process.counter_problems)
      list.add({kind, {rank.process.host}, {rank.identity.rank}, text});
  }
  list.add_for(
      "counters-partial", summary.ranks,
      [has_counters = settings_of(inventory).counters](const RankSummary& rank) {
        return has_counters && rank.process.counter_problems.empty() &&
               rank.get<CounterValues>().lacks_samples();
      },
      "The counters cover only a part of the GPU work, since a sampler takes a second to set up. Have each "
      "process "
      "open the GPU of its local rank, or start the window later.");
  list.add_for(
      "launches-missing", summary.ranks,
      [](const RankSummary& rank) {
        return rank.gpu_time && !rank.process.damaged &&
               exceeds(rank.unlaunched, most_work_without_launch,
                       rank.gpu_time->kernels + kernels_queued_at_start);
      },
      std::string("Much of the work has no record of its launch, so it counts under no range. It was "
                  "launched before the "
                  "tracing began, or by a call that was not traced") +
          (is_imported(inventory) ? "." : "; --gpu-profile=cuda-calls traces all."));
  list.add_for(
      "mpi-not-traced", summary.ranks,
      [&](const RankSummary& rank) {
        return summary.window && rank.process.mpi == "untraced" && summary.expected_ranks > 1;
      },
      "The program uses MPI, whose calls were not recorded, so its waits for other ranks read as idle. Use "
      "--gpu-profile=mpi, and have the program load MPI before it starts CUDA.");
}

}  // namespace gpu_profile
