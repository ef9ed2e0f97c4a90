#include "core/load/outline.hpp"

#include "core/base/near_order.hpp"

namespace gpu_profile {
namespace {

// These limits are in pieces, so that they shrink with the memory that a rank may use.
// The stretches that the page shows are a few steps, and it merges what exceeds its own budget anyway.
constexpr size_t most_spared_pieces = 4;
// A thread's first calls are kept for this part of a piece, which shows its pattern.
constexpr size_t first_calls_parts = 4;
// A program that keeps starting threads must not make the outline grow with them.
constexpr size_t most_first_calls_pieces = 2;

}  // namespace

Outliner::Outliner(OutlinePlan plan)
    : plan_(std::move(plan)), left_to_spare_(most_spared_pieces * plan_.piece_events()) {}

bool Outliner::spares(Interval span) {
  const auto meets = [&](const Interval& spared) {
    return span.start < spared.end && span.end >= spared.start;
  };
  if (plan_.spared.empty() || left_to_spare_ == 0 ||
      std::none_of(plan_.spared.begin(), plan_.spared.end(), meets))
    return false;
  --left_to_spare_;
  return true;
}

// Returns the edges of the program's ranges from the piece's first call on, sorted.
std::vector<Time> Outliner::range_edges(const Timeline& piece) {
  const Time first =
      std::min(piece.work[0].span.start, piece.calls.empty() ? never : piece.calls[0].span.start);
  std::vector<Time> edges;
  for (const Category category : {Category::nvtx_range, Category::framework_range}) {
    const std::vector<Slice>& ranges = piece.slices_of(category);
    auto& [seen, live] = ranges_[category];
    for (; seen < size_of(ranges); ++seen) {
      if (ranges[seen].category == category) live.push_back(seen);
    }
    std::erase_if(live, [&](Index range) { return ranges[range].span.end < first; });
    for (const Index range : live)
      edges.insert(edges.end(), {ranges[range].span.start, ranges[range].span.end});
  }
  std::sort(edges.begin(), edges.end());
  return edges;
}

void Outliner::find_first_calls(const Timeline& piece) {
  has_called_.resize(piece.threads.size());
  for (const Slice& call : piece.calls) {
    if (!piece.share.holds(call.span.start)) continue;
    if (!has_called_[call.thread] && first_calls_kept_ < most_first_calls_pieces * plan_.piece_events()) {
      has_called_[call.thread] = true;
      if (first_calls_left_ == 0) first_calls_.push_back({call.span.start, never});
      first_calls_left_ = plan_.piece_events() / first_calls_parts + 1;
    }
    if (first_calls_left_ == 0) continue;
    ++first_calls_kept_;
    if (--first_calls_left_ == 0) first_calls_.back().end = call.span.start;
  }
}

void Outliner::add(const Timeline& piece) {
  end_ = piece.share.end;
  find_first_calls(piece);
  const IntervalSet merges = without(IntervalSet({plan_.inner}), IntervalSet(first_calls_));

  std::vector<bool> is_kept_launch(piece.calls.size());
  const auto keep = [&](GpuWork work, uint32_t merged) {
    if (work.launch != no_index) is_kept_launch[work.launch] = true;
    work.launch = work.launch == no_index ? 0 : piece.calls[work.launch].correlation;
    work_.push_back(work);
    merged_.push_back(merged);
  };
  const std::vector<Time> edges = range_edges(piece);
  using Group = std::pair<size_t, Index>;  // the next edge, and the thread
  std::map<Group, size_t> places;
  auto group = places.end();
  for (size_t next_edge = 0; const GpuWork& work : piece.work) {
    const Time launched = piece.launch_time(work);
    if (work.kind == WorkKind::communication || !work.finished || !merges.holds(launched) ||
        !plan_.inner.holds(work.span.end)) {
      keep(work, 0);
      continue;
    }
    if (spares(work.span)) {
      keep(work, 0);
      places.clear();
      group = places.end();
      continue;
    }
    next_edge = partition_point_near(edges, next_edge, [&](Time edge) { return edge <= launched; });
    const Group own{next_edge, work.launch == no_index ? no_index : piece.calls[work.launch].thread};
    if (group == places.end() || group->first != own) group = places.try_emplace(own, work_.size()).first;
    if (group->second == work_.size()) keep(work, 0);
    work_[group->second].span.end = std::max(work_[group->second].span.end, work.span.end);
    ++merged_[group->second];
  }
  for (size_t index = 0; index < piece.calls.size(); ++index) {
    const Interval span = piece.calls[index].span;
    if (is_kept_launch[index] ||
        (piece.share.holds(span.start) && (!merges.holds(span.start) || spares(span))))
      calls_.push_back(piece.calls[index]);
  }
  add_own_lists(piece, merges);
  add_memory(piece.memory);
}

void Outliner::add_memory(const MemoryEvents& memory) {
  std::ranges::copy_if(memory.levels, std::back_inserter(memory_.levels), [&](const AllocatorLevel& level) {
    return spares({level.time, level.end});
  });
  std::ranges::copy_if(memory.readings, std::back_inserter(memory_.readings),
                       [&](const DeviceReading& reading) {
                         return spares({reading.time, reading.time});
                       });
}

void Outliner::add_own_lists(const Timeline& piece, const IntervalSet& merges) {
  for (const auto& [category, slices] : piece.own_lists) {
    if (piece.describe(category).kept == Kept::whole) continue;
    std::vector<Slice>& kept = own_lists_[category];
    for (const Slice& slice : slices) {
      if (!merges.holds(slice.span.start) || spares(slice.span)) kept.push_back(slice);
    }
  }
}

void Outliner::finish(Timeline& last) && {
  if (!end_) return;
  const std::string name = "[kernels]";
  const auto name_index =
      static_cast<Index>(std::find(last.names.begin(), last.names.end(), name) - last.names.begin());
  if (name_index == size_of(last.names)) last.names.push_back(name);
  std::map<uint32_t, Index> configs;
  for (size_t index = 0; index < work_.size(); ++index) {
    if (merged_[index] == 0) continue;
    const auto [config, is_new] = configs.try_emplace(merged_[index], size_of(last.configs));
    if (is_new) last.configs.push_back({.name = name_index, .stands_for = merged_[index]});
    work_[index].config = config->second;
    work_[index].kind = WorkKind::compute;
  }
  work_.insert(work_.end(), last.work.begin(), last.work.end());
  // A call may be the launch of work in several pieces.
  calls_.insert(calls_.end(), last.calls.begin(), last.calls.end());
  sort_nearly_sorted(calls_, [](const Slice& a, const Slice& b) { return a.span.start < b.span.start; });
  calls_.erase(std::unique(calls_.begin(), calls_.end()), calls_.end());
  last.work = std::move(work_);
  last.calls = std::move(calls_);
  for (const auto& [category, kept] : own_lists_) {
    std::vector<Slice>& slices = last.own_lists[category];
    slices.insert(slices.begin(), kept.begin(), kept.end());
  }
  add_memory(last.memory);
  last.memory = std::move(memory_);
  last.share = {-never, never};
  last.outlined = without(IntervalSet({plan_.inner.within({-never, *end_})}), IntervalSet(first_calls_));
}

}  // namespace gpu_profile
