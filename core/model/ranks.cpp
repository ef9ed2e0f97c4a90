#include "core/model/ranks.hpp"

#include <array>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

using Processes = std::vector<const ProcessInfo*>;
// The processes that have each rank.
using Claims = std::map<int, Processes>;

// The rank and the number of ranks that one source gives for a process.
struct Claim {
  std::optional<int> rank;
  std::optional<int> size;
};

// A larger rank is taken for a mistake, because the list of missing ranks below it would take gigabytes.
constexpr int most_ranks = 1 << 20;

std::optional<int> variable(const ProcessInfo& process, const char* name) {
  const auto value = parse_number<int>(trim(field(process.variables, name)));
  return value && *value >= 0 && *value < most_ranks ? value : std::nullopt;
}

// Lightning's own launcher sets no RANK. It starts equally many workers on every node.
Claim lightning_claim(const ProcessInfo& process, int workers_per_node) {
  const auto local = variable(process, "LOCAL_RANK");
  const auto node = variable(process, "NODE_RANK");
  if (!local || !node || int64_t{*node} * workers_per_node + *local >= most_ranks) return {};
  return {*node * workers_per_node + *local, variable(process, "WORLD_SIZE")};
}

Claim claim_of(const ProcessInfo& process, std::string_view source, int workers_per_node) {
  const auto pair = [&](const char* rank, const char* size) {
    return Claim{variable(process, rank), variable(process, size)};
  };
  if (source == "RANK") return pair("RANK", "WORLD_SIZE");
  if (source == "lightning") return lightning_claim(process, workers_per_node);
  if (source == "mpi") {
    const Claim open_mpi = pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
    return open_mpi.rank ? open_mpi : pair("PMI_RANK", "PMI_SIZE");
  }
  if (source == "nccl") {
    const auto& membership = process.largest_communicator;
    return membership ? Claim{membership->rank, membership->size} : Claim{};
  }
  return pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

bool is_free(const Processes& holders, const ProcessInfo& process) {
  return std::none_of(holders.begin(), holders.end(), [&](const ProcessInfo* holder) {
    return holder->alive.within(process.alive).length() > Time(0);
  });
}

// Removes the launchers and data loaders from the processes with work, by the rules in ranks.hpp.
Processes without_helpers(const Processes& working,
                          const std::function<std::optional<int>(const ProcessInfo&)>& rank_of,
                          bool children_inherit) {
  std::map<std::pair<std::string, int>, const ProcessInfo*> by_pid;
  for (const ProcessInfo* process : working) by_pid[{process->host, process->pid}] = process;
  std::set<const ProcessInfo*> helpers;
  for (const ProcessInfo* child : working) {
    const auto parent = by_pid.find({child->host, child->parent_pid});
    if (parent == by_pid.end() || parent->second == child || !rank_of(*child)) continue;
    // That process ended before the child began, so the parent is another one that had the same pid.
    if (parent->second->ended && parent->second->alive.end < child->alive.start) continue;
    // It opened the GPU only after the child had ended, as the last command of a script does in the shell's
    // place.
    if (child->ended && child->alive.end < parent->second->alive.start) continue;
    const std::optional<int> parents_rank = rank_of(*parent->second);
    if (!parents_rank) helpers.insert(parent->second);
    if (children_inherit && parents_rank == rank_of(*child) && !child->largest_communicator)
      helpers.insert(child);
  }
  Processes ranks = working;
  std::erase_if(ranks, [&](const ProcessInfo* process) { return helpers.contains(process); });
  return ranks;
}

Ranking to_ranking(std::string source, int size, Claims claims) {
  Ranking ranking{std::move(source), std::max(size, claims.empty() ? 0 : claims.rbegin()->first + 1), {}};
  for (auto& [rank, holders] : claims) {
    std::sort(holders.begin(), holders.end(),
              [](auto* a, auto* b) { return a->alive.start < b->alive.start; });
    for (size_t attempt = 0; attempt < holders.size(); ++attempt) {
      ranking.ranks.push_back(
          {holders[attempt]->file, Rank{rank}, static_cast<int>(attempt), attempt + 1 == holders.size()});
    }
  }
  return ranking;
}

std::optional<Ranking> rank_by(const char* source, const Processes& working, const Processes& optional) {
  int workers_per_node = 0;
  for (const ProcessInfo* process : working) {
    workers_per_node = std::max(workers_per_node, variable(*process, "LOCAL_RANK").value_or(0) + 1);
  }
  // The children that mp.spawn makes inherit their parent's Slurm task number, and are ranks all the same.
  const Processes required = without_helpers(
      working, [&](const ProcessInfo& process) { return claim_of(process, source, workers_per_node).rank; },
      std::string_view(source) != "slurm");
  Claims claims;
  int size = 0;
  for (const Processes* group : {&required, &optional}) {
    for (const ProcessInfo* process : *group) {
      const Claim claim = claim_of(*process, source, workers_per_node);
      if (claim.rank && is_free(claims[*claim.rank], *process)) {
        claims[*claim.rank].push_back(process);
        size = std::max(size, claim.size.value_or(0));
      } else if (group == &required) {
        return std::nullopt;
      }
    }
  }
  return to_ranking(source, size, std::move(claims));
}

Ranking rank_by_order(Processes processes) {
  const auto gpu_and_pid = [](const ProcessInfo* process) {
    const std::vector<GpuInfo> gpus = process->gpus_in_use();
    return std::tuple(gpus.empty() ? "" : gpus[0].pci, process->pid, process->file);
  };
  std::sort(processes.begin(), processes.end(), [&](const ProcessInfo* a, const ProcessInfo* b) {
    return a->host != b->host ? natural_less(a->host, b->host) : gpu_and_pid(a) < gpu_and_pid(b);
  });
  Claims claims;
  for (const ProcessInfo* process : processes)
    claims.emplace(static_cast<int>(claims.size()), Processes{process});
  return to_ranking("order", 0, std::move(claims));
}

std::optional<Ranking> rank_by_first_source(const Processes& working, const Processes& optional) {
  for (const char* source : {"RANK", "lightning", "mpi", "nccl", "slurm"}) {
    if (auto ranking = rank_by(source, working, optional)) return ranking;
  }
  return std::nullopt;
}

// A script may run `torchrun train.py` and then `python eval.py`, whose ranks have different sources. Nothing
// unless one of the programs has a source; that of the largest is the ranking's.
std::optional<Ranking> rank_each_program(Processes processes) {
  std::sort(processes.begin(), processes.end(),
            [](auto* a, auto* b) { return a->alive.start < b->alive.start; });
  std::vector<Processes> programs;
  std::map<std::string_view, const ProcessInfo*> by_file;
  for (Time end = -never; const ProcessInfo* process : processes) {
    if (process->alive.start > end) programs.emplace_back();
    programs.back().push_back(process);
    end = std::max(end, process->alive.end);
    by_file[process->file] = process;
  }
  if (programs.size() == 1) return std::nullopt;
  std::optional<Ranking> largest;
  Claims claims;
  for (const Processes& program : programs) {
    const std::optional<Ranking> known = rank_by_first_source(program, {});
    if (known && (!largest || known->expected > largest->expected)) largest = known;
    const Ranking own = known ? *known : rank_by_order(program);
    for (const RankIdentity& rank : own.ranks) claims[number(rank.rank)].push_back(by_file.at(rank.file));
  }
  return largest ? std::optional(to_ranking(largest->source, largest->expected, std::move(claims)))
                 : std::nullopt;
}

}  // namespace

int replica_of(const ProcessInfo& process) {
  return variable(process, "REPLICA").value_or(0);
}

Ranking assign_ranks(const std::vector<ProcessInfo>& processes) {
  Processes working;
  Processes idle;
  for (const ProcessInfo& process : processes) (process.worked() ? working : idle).push_back(&process);
  if (working.empty()) std::swap(working, idle);
  if (working.empty()) return rank_by_order({});
  if (auto ranking = rank_by_first_source(working, idle)) return *ranking;
  return rank_each_program(working).value_or(rank_by_order(working));
}

}  // namespace gpu_profile
