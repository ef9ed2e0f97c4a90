#include "core/import/kineto_annotations.hpp"

#include <algorithm>
#include <tuple>

namespace gpu_profile::kineto {

using recording::Edge;
using recording::RangeEdge;
using recording::Ticks;

std::vector<RangeEdge> to_edges(std::vector<Annotation> annotations) {
  std::stable_sort(annotations.begin(), annotations.end(), [](const Annotation& a, const Annotation& b) {
    return std::tie(a.thread, a.domain, a.start, b.end) < std::tie(b.thread, b.domain, b.start, a.end);
  });
  std::vector<RangeEdge> edges;
  std::vector<Annotation> open;
  const auto pop_by = [&](int64_t time) {
    const Annotation last = open.back();
    open.pop_back();
    edges.push_back(
        {static_cast<Ticks>(std::min(last.end, time)), last.thread, Edge::pop, last.domain, 0, open.size()});
  };
  for (Annotation next : annotations) {
    if (!open.empty() && (open.back().thread != next.thread || open.back().domain != next.domain)) {
      while (!open.empty()) pop_by(INT64_MAX);
    }
    // Rounding makes a step end just after the next begins, and a child just after its parent.
    while (!open.empty() && open.back().end - next.start <= std::max<int64_t>(next.end - open.back().end, 0))
      pop_by(next.start);
    if (!open.empty()) next.end = std::min(next.end, open.back().end);
    edges.push_back(
        {static_cast<Ticks>(next.start), next.thread, Edge::push, next.domain, next.name, open.size()});
    open.push_back(next);
  }
  while (!open.empty()) pop_by(INT64_MAX);

  std::stable_sort(edges.begin(), edges.end(), [](const RangeEdge& a, const RangeEdge& b) {
    return a.thread != b.thread ? a.thread < b.thread : static_cast<int64_t>(a.time - b.time) < 0;
  });
  return edges;
}

}  // namespace gpu_profile::kineto
