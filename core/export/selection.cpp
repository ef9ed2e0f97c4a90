#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

ExportedRanks choose_attempts(const JobAnalyser& analyser, Interval span) {
  std::map<std::string_view, const ProcessInfo*> processes;
  for (const ProcessInfo& process : analyser.inventory().processes) processes[process.file] = &process;
  const auto has_data = [&](const ProcessInfo& process) {
    return process.worked() && touches(process.alive, span);
  };
  static const CommunicatorRanks no_communicators;
  const Roster& roster = analyser.roster();
  ExportedRanks chosen;
  for (const RankIdentity& identity : roster.ranking.ranks) {
    const ProcessInfo& process = *processes.at(identity.file);
    const auto earlier = chosen.find(identity.rank);
    if (earlier != chosen.end() && has_data(earlier->second.process) && !has_data(process)) continue;
    const auto known = roster.communicator_ranks.find(identity.file);
    chosen.erase(identity.rank);
    chosen.emplace(identity.rank,
                   ExportedRank{identity, process,
                                known == roster.communicator_ranks.end() ? no_communicators : known->second});
  }
  return chosen;
}

Selection::Selection(const RankInput& input, Interval asked)
    : rank(input), wanted(asked), span(asked.within(input.timeline.window)), host_span(span) {
  if (span.start > span.end) return;
  const Timeline& timeline = input.timeline;
  std::vector<bool> launches(timeline.calls.size());
  for (Index index = 0; index < size_of(timeline.work); ++index) {
    const GpuWork& item = timeline.work[index];
    if (!touches(item.span, wanted)) continue;
    work.push_back(index);
    if (item.launch != no_index) launches[item.launch] = true;
    host_span.start = std::min(host_span.start, timeline.launch_time(item));
  }
  timeline.for_each_list([&](SliceList list, const std::vector<Slice>& all) {
    if (!all.empty() && !timeline.describe(all[0].category).is_exported) return;
    std::vector<Index> chosen;
    for (Index index = 0; index < size_of(all); ++index) {
      if (list == SliceList::calls ? launches[index] || touches(all[index].span, span)
                                   : touches(all[index].span, host_span))
        chosen.push_back(index);
    }
    slices.push_back({list, all, std::move(chosen)});
  });
}

size_t Selection::size() const {
  size_t count = work.size();
  for (const Slices& list : slices) count += list.chosen.size();
  return count;
}

size_t Selection::samples() const {
  return static_cast<size_t>(std::ranges::count_if(
      rank.timeline.slices_of(Category::sample),
      [&](const Slice& sample) { return sample.span.within(span).length() > Time(0); }));
}

bool Selection::lies_between_work() const {
  const std::vector<GpuWork>& all = rank.timeline.work;
  return !all.empty() && all.front().span.start < span.start && span.start < span.end &&
         span.end <= all.back().span.start;
}

}  // namespace gpu_profile::exporting
