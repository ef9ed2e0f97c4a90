#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

ChosenRanks choose_attempts(const JobAnalyser& analyser, Interval span) {
  std::map<std::string_view, const ProcessInfo*> processes;
  for (const ProcessInfo& process : analyser.inventory().processes) processes[process.file] = &process;
  const auto has_data = [&](const ProcessInfo& process) {
    return process.worked() && touches(process.alive, span);
  };
  static const CommunicatorRanks no_seats;
  const Roster& roster = analyser.roster();
  ChosenRanks chosen;
  for (const RankIdentity& identity : roster.ranking.ranks) {
    const ProcessInfo& process = *processes.at(identity.file);
    const auto earlier = chosen.find(identity.rank);
    if (earlier != chosen.end() && has_data(earlier->second.process) && !has_data(process)) continue;
    const auto communicator_ranks = roster.communicator_ranks.find(identity.file);
    chosen.erase(identity.rank);
    chosen.emplace(identity.rank, ChosenRank{identity, process,
                                             communicator_ranks == roster.communicator_ranks.end()
                                                 ? no_seats
                                                 : communicator_ranks->second});
  }
  return chosen;
}

Selection::Selection(const RankInput& input, Interval wanted)
    : rank(input), timeline(input.timeline), span(wanted.within(timeline.window)), host_span(span) {
  if (span.start > span.end) return;
  std::vector<bool> launches(timeline.calls.size());
  for (Index index = 0; index < size_of(timeline.work); ++index) {
    const GpuWork& item = timeline.work[index];
    if (!touches(item.span, wanted)) continue;
    work.push_back(index);
    if (item.launch != no_index) launches[item.launch] = true;
    host_span.start = std::min(host_span.start, timeline.launch_time(item));
  }
  for (Index index = 0; index < size_of(timeline.calls); ++index) {
    if (launches[index] || touches(timeline.calls[index].span, span)) calls.push_back(index);
  }
  for (Index index = 0; index < size_of(timeline.ranges); ++index) {
    if (touches(timeline.ranges[index].span, host_span)) ranges.push_back(index);
  }
  for (const Collective& collective : input.collectives.all) {
    if (!touches(collective.span, host_span) && !touches(collective.span, wanted)) continue;
    if (collective.work == no_index) {
      mpi_operations_[{collective.span.start, collective.span.end}] = &collective;
    } else {
      kernel_collectives_[collective.work] = &collective;
    }
  }
}

const Collective* Selection::collective_of(Index work_index) const {
  if (timeline.work[work_index].kind != WorkKind::communication) return nullptr;
  const auto found = kernel_collectives_.find(work_index);
  return found == kernel_collectives_.end() ? nullptr : found->second;
}

const Collective* Selection::collective_of(const Slice& range) const {
  if (range.category != Category::mpi_call) return nullptr;
  const auto found = mpi_operations_.find({range.span.start, range.span.end});
  return found == mpi_operations_.end() ? nullptr : found->second;
}

}  // namespace gpu_profile::exporting
