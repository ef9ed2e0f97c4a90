#include "core/analysis/memory/rank_levels.hpp"

namespace gpu_profile {
namespace {

// Enough to see a trend, while each stretch still has whole requests.
constexpr size_t stretches_of_server = 32;

template <class Event>
void refill(std::vector<Event>& waiting, size_t& taken, const std::vector<Event>& added) {
  waiting.erase(waiting.begin(), waiting.begin() + static_cast<ptrdiff_t>(std::exchange(taken, 0)));
  waiting.insert(waiting.end(), added.begin(), added.end());
}

template <class Event>
Time time_at(const std::vector<Event>& events, size_t index) {
  return index < events.size() ? events[index].time : never;
}

}  // namespace

MemoryCells::MemoryCells(const Program& program) {
  const StepGrid& grid = program.grid;
  if (program.steps) {
    std::tie(edges, first_steady, end_steady, steps_in_cell) =
        std::tie(grid.edges, grid.first_compared, grid.end_compared, grid.steps_in_cell);
  } else if (!program.iterations.empty()) {
    const Interval all = grid.compared();
    for (size_t edge = 0; edge <= stretches_of_server; ++edge)
      edges.push_back(all.start + scaled(all.length(), static_cast<double>(edge) / stretches_of_server));
    first_steady = 1;
    end_steady = stretches_of_server - 1;
  }
  end_steady = std::min(end_steady, size());
}

void RankLevels::add(const Timeline& piece) {
  refill(waiting_.levels, taken_[0], piece.memory.levels);
  refill(waiting_.readings, taken_[1], piece.memory.readings);
  refill(waiting_.blocks, taken_[2], piece.memory.blocks);
  refill(waiting_.pages, taken_[3], piece.memory.pages);
  next_ = -never;
  take_until(window_.start - 1ns);
  if (cells.size() == 0) return take_until(never);
  for (const GpuWork& work : piece.work) {
    // Copies and collectives have streams of their own, which may be steps ahead.
    if (work.kind != WorkKind::compute) continue;
    const Time start = work.span.start;
    while (next_edge_ < cells.edges.size() && cells.edges[next_edge_] <= start) ++next_edge_;
    const bool is_in_step = next_edge_ > 0 && next_edge_ < cells.edges.size() &&
                            (cells.steps_in_cell == 0 || !grid_.between.holds(start));
    const auto cell = is_in_step ? std::optional(next_edge_ - 1) : std::nullopt;
    // Work that was launched before the tracing began says nothing of where the host is.
    if (work.launch != no_index || piece.calls.empty())
      last_launch = std::max(last_launch, std::min(piece.launch_time(work), start));
    if (cell != cell_) enter(cell);
    if (last_launch >= next_) take_until(last_launch);
  }
}

void RankLevels::finish() {
  enter(std::nullopt);
  take_until(never);
}

void RankLevels::enter(std::optional<size_t> cell) {
  cell_ = cell;
  const bool is_marked = cell >= cells.first_steady && cell < cells.end_steady && cell != last_marked;
  for (auto& [device, own] : gpus) {
    own.levels.enter(cell, last_launch);
    for (BlockBook* book : {&own.of_torch, &own.of_cuda}) {
      if (is_marked && !first_marked) book->mark(BlockBook::first_step);
      if (is_marked) book->mark(BlockBook::last_step);
    }
  }
  if (!is_marked) return;
  if (!first_marked) first_marked = cell;
  last_marked = cell;
}

void RankLevels::take_until(Time end) {
  for (;;) {
    const std::array times{time_at(waiting_.levels, taken_[0]), time_at(waiting_.readings, taken_[1]),
                           time_at(waiting_.blocks, taken_[2]), time_at(waiting_.pages, taken_[3])};
    const auto list = static_cast<size_t>(std::min_element(times.begin(), times.end()) - times.begin());
    next_ = times[list];
    if (next_ >= never || next_ > end) return;
    const size_t index = taken_[list]++;
    if (next_ > window_.end) continue;
    switch (list) {
      case 0: take(waiting_.levels[index]); break;
      case 1: take(waiting_.readings[index]); break;
      case 2: take(waiting_.blocks[index]); break;
      default: take(waiting_.pages[index]);
    }
  }
}

GpuMemory& RankLevels::gpu(uint16_t device) {
  const auto [own, is_new] = gpus.try_emplace(device, history_edges_);
  if (is_new && cell_) own->second.levels.enter(cell_, last_launch);
  return own->second;
}

void RankLevels::take(const AllocatorLevel& level) {
  GpuMemory& own = gpu(level.device);
  own.levels.add(level, level.end >= window_.start);
  const Interval span{level.time, level.end};
  own.curves.allocated.add(span, {level.least_allocated, level.most_allocated}, level.allocated);
  own.curves.reserved.add(span, {level.reserved, level.most_reserved}, level.reserved);
}

void RankLevels::take(const DeviceReading& reading) {
  GpuMemory& own = gpu(reading.device);
  own.levels.add(reading, reading.time >= window_.start);
  if (reading.used > 0) own.curves.used.add(reading.time, reading.used);
}

void RankLevels::take(const BlockChange& change) {
  if (change.time < window_.start) return;
  GpuMemory& own = gpu(change.device);
  if (change.allocator == recording::Allocator::torch) return own.of_torch.add(change);
  own.of_cuda.add(change);
  if (has_all_blocks_) {
    own.levels.add_total_of_blocks(own.of_cuda.held());
    own.curves.blocks.add(change.time, own.of_cuda.held());
  }
  pages.add(change);
}

void RankLevels::take(const PageMove& move) {
  if (move.time >= window_.start) pages.add(move);
}

}  // namespace gpu_profile
