#include "core/import/kineto/replicas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/base/text.hpp"
#include "core/import/kineto/values.hpp"

namespace gpu_profile::kineto {
namespace {

// The cycles of one process, in time order.
struct Process {
  int rank = 0;
  std::optional<int> label;  // the N of SGLang's "DP-N" or vLLM's "dpN"
  std::vector<Trace> traces;

  [[nodiscard]] const Trace& first() const { return traces.front(); }
};

// Processes of different ranks that are taken to be of one replica.
using Team = std::vector<Process*>;

std::string folder_of(const Trace& trace) {
  return std::filesystem::path(trace.path).parent_path();
}

// In containers, processes can have the same host and pid.
void add_cycle(int rank, Trace trace, std::vector<Process>& processes) {
  const auto label = importing::number_in_name(std::filesystem::path(trace.path).filename(), "dp");
  Process* owner = nullptr;
  for (Process& process : processes) {
    const Trace& last = process.traces.back();
    if (last.pid != trace.pid || last.header.host != trace.header.host || process.label != label) continue;
    const bool is_alike = folder_of(last) == folder_of(trace) && last.devices == trace.devices;
    if (last.end_ns <= trace.start_ns) {
      if (owner == nullptr || is_alike) owner = &process;
    } else if (is_alike) {
      throw std::runtime_error(
          fmt::format("{} and {} are both of rank {}, and overlap in time. Import each job's traces by "
                      "themselves or, if they are "
                      "of a server's replicas, give each replica a folder",
                      last.path, trace.path, rank));
    }
  }
  if (owner == nullptr) owner = &processes.emplace_back(Process{rank, label, {}});
  owner->traces.push_back(std::move(trace));
}

// How far apart their collectives typically end. Those of one replica end together.
int64_t distance_between(const Trace& a, const Trace& b) {
  std::vector<int64_t> distances;
  for (const int64_t end : a.collective_ends) {
    int64_t nearest = INT64_MAX;
    for (const int64_t other : b.collective_ends) nearest = std::min(nearest, std::abs(end - other));
    distances.push_back(nearest);
  }
  std::sort(distances.begin(), distances.end());
  return distances.empty() ? INT64_MAX : distances[distances.size() / 2];
}

bool can_join(const Team& a, const Team& b) {
  return a[0]->label == b[0]->label && a[0]->first().header.world_size == b[0]->first().header.world_size &&
         std::find_first_of(a.begin(), a.end(), b.begin(), b.end(),
                            [](const Process* x, const Process* y) { return x->rank == y->rank; }) == a.end();
}

// Of the processes of one host and folder, by rank. They share a clock, so their collectives tell.
std::vector<Team> teams_among(std::vector<Process*> neighbours) {
  std::stable_sort(neighbours.begin(), neighbours.end(), [](const Process* a, const Process* b) {
    return std::tie(a->rank, a->first().devices, a->first().pid) <
           std::tie(b->rank, b->first().devices, b->first().pid);
  });
  std::vector<Team> teams;
  for (auto first = neighbours.begin(); first != neighbours.end();) {
    const auto end = std::find_if(first, neighbours.end(),
                                  [&](const Process* other) { return other->rank != (*first)->rank; });
    // The closest pairs go first, since a replica may lack the trace of this rank or an earlier one.
    std::multimap<int64_t, std::pair<Process**, size_t>> pairs;
    for (auto process = first; process != end; ++process) {
      for (size_t team = 0; team < teams.size(); ++team)
        pairs.insert({distance_between((*process)->first(), teams[team][0]->first()), {&*process, team}});
    }
    for (const auto& [distance, pair] : pairs) {
      const auto [process, team] = pair;
      if (*process != nullptr && can_join(teams[team], {*process}))
        teams[team].push_back(std::exchange(*process, nullptr));
    }
    for (; first != end; ++first) {
      if (*first != nullptr) teams.push_back({*first});
    }
  }
  return teams;
}

std::vector<Team> teams_of(std::vector<Process>& processes) {
  std::map<std::string, std::vector<Process*>, decltype(&natural_less)> by_place(natural_less);
  for (Process& process : processes) {
    const Trace& trace = process.first();
    by_place[fmt::format("{} {} {}", process.label.value_or(0), folder_of(trace), trace.header.host)]
        .push_back(&process);
  }
  // A replica that spans hosts or folders takes the first of the teams that have the ranks it lacks.
  std::vector<Team> teams;
  for (const auto& [place, neighbours] : by_place) {
    for (const Team& part : teams_among(neighbours)) {
      auto team =
          std::find_if(teams.begin(), teams.end(), [&](const Team& known) { return can_join(known, part); });
      if (team == teams.end()) team = teams.emplace(team);
      team->insert(team->end(), part.begin(), part.end());
    }
  }
  return teams;
}

}  // namespace

std::vector<Replica> find_replicas(Replica&& all) {
  std::vector<Process> processes;
  bool concurrent = false, labels_tell = false;
  for (auto& [rank, traces] : all) {
    std::stable_sort(traces.begin(), traces.end(),
                     [](const Trace& a, const Trace& b) { return a.start_ns < b.start_ns; });
    std::vector<Process> own;
    for (Trace& trace : traces) add_cycle(rank, std::move(trace), own);
    for (size_t index = 1; index < own.size(); ++index) {
      concurrent = concurrent || own[index].first().start_ns < own[index - 1].traces.back().end_ns;
      labels_tell = labels_tell || (own[0].label && own[index].label && own[index].label != own[0].label);
    }
    std::move(own.begin(), own.end(), std::back_inserter(processes));
  }
  std::vector<Team> teams(1);
  for (Process& process : processes) {
    // With data-parallel attention, the ranks of one process group have different labels.
    if (!labels_tell) process.label.reset();
    teams[0].push_back(&process);
  }
  if (concurrent || labels_tell) teams = teams_of(processes);

  std::vector<Replica> replicas;
  for (const Team& team : teams) {
    Replica& replica = replicas.emplace_back();
    for (Process* process : team)
      std::move(process->traces.begin(), process->traces.end(), std::back_inserter(replica[process->rank]));
  }
  return replicas;
}

}  // namespace gpu_profile::kineto
