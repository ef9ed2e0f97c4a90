#include "core/interchange/export_selection.hpp"

namespace gpu_profile::exporting {

ChosenRanks choose_attempts(const JobAnalyser& analyser, Interval span) {
  std::map<std::string_view, const ProcessInfo*> processes;
  for (const ProcessInfo& process : analyser.inventory().processes) processes[process.file] = &process;
  const auto has_data = [&](const ProcessInfo& process) {
    return process.worked() && touches(process.alive, span);
  };
  static const Seats no_seats;
  const Roster& roster = analyser.roster();
  ChosenRanks chosen;
  for (const RankIdentity& identity : roster.ranking.ranks) {
    const ProcessInfo& process = *processes.at(identity.file);
    const auto earlier = chosen.find(identity.rank);
    if (earlier != chosen.end() && has_data(earlier->second.process) && !has_data(process)) continue;
    const auto seats = roster.seats.find(identity.file);
    chosen.erase(identity.rank);
    chosen.emplace(identity.rank,
                   ChosenRank{identity, process, seats == roster.seats.end() ? no_seats : seats->second});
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
  for (const Operation& operation : input.operations.all) {
    if (!touches(operation.span, host_span) && !touches(operation.span, wanted)) continue;
    if (operation.work == no_index) {
      mpi_operations_[{operation.span.start, operation.span.end}] = &operation;
    } else {
      kernel_operations_[operation.work] = &operation;
    }
  }
}

const Operation* Selection::operation_of(Index work_index) const {
  if (timeline.work[work_index].kind != WorkKind::communication) return nullptr;
  const auto found = kernel_operations_.find(work_index);
  return found == kernel_operations_.end() ? nullptr : found->second;
}

const Operation* Selection::operation_of(const Range& range) const {
  if (range.kind != RangeKind::mpi) return nullptr;
  const auto found = mpi_operations_.find({range.span.start, range.span.end});
  return found == mpi_operations_.end() ? nullptr : found->second;
}

}  // namespace gpu_profile::exporting
