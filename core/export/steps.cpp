#include "core/export/steps.hpp"

namespace gpu_profile::exporting {
namespace {

HostSteps steps_between_pauses(const Timeline& timeline, const std::vector<Interval>& pauses) {
  HostSteps steps;
  for (size_t at = 1; at < pauses.size(); ++at) steps.spans.push_back({pauses[at - 1].end, pauses[at].start});
  const auto first = std::find_if(timeline.ranges.begin(), timeline.ranges.end(),
                                  [&](const Slice& range) { return range.span.start == pauses[0].end; });
  if (first != timeline.ranges.end()) steps.thread = first->thread;
  return steps;
}

// A step runs from the first launch of the work that ends in it to that of the next step.
HostSteps steps_of_launches(const Timeline& timeline, const std::vector<Time>& edges) {
  std::vector<Interval> launched(edges.size(), {never, -never});
  HostSteps steps;
  for (const GpuWork& work : timeline.work) {
    const auto next = std::lower_bound(edges.begin(), edges.end(), work.span.end);
    if (work.launch == no_index || next == edges.begin()) continue;
    const Slice& call = timeline.calls[work.launch];
    Interval& span = launched[static_cast<size_t>(next - edges.begin() - 1)];
    if (&span == launched.data() && call.span.start < span.start) steps.thread = call.thread;
    span = {std::min(span.start, call.span.start), std::max(span.end, call.span.end)};
  }
  for (size_t step = 0; step + 1 < launched.size(); ++step) {
    const Time next = launched[step + 1].start;
    Interval span{launched[step].start, next == never ? launched[step].end : next};
    if (!steps.spans.empty()) span.start = std::max(span.start, steps.spans.back().end);
    if (span.start < span.end) steps.spans.push_back(span);
  }
  return steps;
}

}  // namespace

HostSteps find_host_steps(const Timeline& timeline, const RangeTree& tree,
                          const std::optional<std::string>& glob) {
  const std::optional<Steps> steps = find_steps(timeline, tree, glob);
  if (!steps) return {};
  return steps->pauses.empty() ? steps_of_launches(timeline, steps->edges)
                               : steps_between_pauses(timeline, steps->pauses);
}

}  // namespace gpu_profile::exporting
