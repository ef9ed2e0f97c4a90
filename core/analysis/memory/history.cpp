#include "core/analysis/memory/history.hpp"

namespace gpu_profile {
namespace {

// Curves travel for these few ranks only, however many the job has.
constexpr size_t most_ranks_with_history = 4;
constexpr size_t stretches_before_steady = 96, steady_stretches = 384, stretches_after_steady = 32;
// Memory rises and falls in each step. Fewer stretches than this would show that as a pattern of their own,
// so a stretch is whole steps then.
constexpr size_t least_stretches_in_step = 12;

}  // namespace

std::vector<Time> edges_of_memory_history(const Program& program) {
  const StepGrid& grid = program.grid;
  std::vector<Time> edges{program.span.start};
  const auto divide_until = [&](Time end, size_t parts) {
    const Interval rest{edges.back(), std::min(end, program.span.end)};
    for (size_t part = 1; part <= parts; ++part) {
      const Time edge =
          rest.start + scaled(rest.length(), static_cast<double>(part) / static_cast<double>(parts));
      if (edge > edges.back()) edges.push_back(edge);
    }
  };
  const size_t cells = grid.cells() - std::min(grid.first_compared, grid.cells());
  if (cells > 0) {
    divide_until(grid.edges[grid.first_compared], stretches_before_steady);
    const size_t parts = steady_stretches / cells, stride = (cells + steady_stretches - 1) / steady_stretches;
    for (size_t cell = grid.first_compared; cell < grid.cells(); cell += stride)
      divide_until(grid.edges[std::min(cell + stride, grid.cells())],
                   parts < least_stretches_in_step ? 1 : parts);
  }
  divide_until(program.span.end, cells > 0 ? stretches_after_steady : steady_stretches);
  return edges;
}

void CurveMaker::cover(Interval span, ByteRange range) {
  const std::vector<Time>& edges = *edges_;
  if (edges.size() < 2 || span.end < edges.front() || span.start > edges.back()) return;
  curve_.resize(edges.size() - 1);
  const auto next = std::upper_bound(edges.begin() + 1, edges.end() - 1, span.start);
  for (auto stretch = static_cast<size_t>(next - edges.begin()) - 1;
       stretch < curve_.size() && edges[stretch] <= span.end; ++stretch)
    curve_[stretch].widen(range);
}

void CurveMaker::add(Interval span, ByteRange range, uint64_t after) {
  if (standing_) cover({standing_->first, span.start}, {standing_->second, standing_->second});
  cover(span, range);
  standing_ = {span.end, after};
}

ByteCurve CurveMaker::until(Time end) const {
  CurveMaker ended = *this;
  if (standing_) ended.add(std::max(end, standing_->first), standing_->second);
  return std::move(ended.curve_);
}

MemoryHistory& MemoryHistory::operator+=(const MemoryHistory& added) {
  fullest.insert(fullest.end(), added.fullest.begin(), added.fullest.end());
  std::sort(fullest.begin(), fullest.end(), [](const RankHistory& a, const RankHistory& b) {
    return std::tie(b.ran_out, b.held, a.rank, a.attempt) < std::tie(a.ran_out, a.held, b.rank, b.attempt);
  });
  others.resize(std::max(others.size(), added.others.size()));
  for (size_t stretch = 0; stretch < added.others.size(); ++stretch)
    others[stretch].widen(added.others[stretch]);
  other_ranks += added.other_ranks;
  for (; fullest.size() > most_ranks_with_history; fullest.pop_back(), ++other_ranks) {
    others.resize(std::max(others.size(), fullest.back().held_curve().size()));
    for (size_t stretch = 0; const ByteRange& held : fullest.back().held_curve()) {
      if (held.is_known()) others[stretch].widen({held.most, held.most});
      ++stretch;
    }
  }
  return *this;
}

}  // namespace gpu_profile
