#include "core/analysis/operators/slice_join.hpp"

#include <utility>

#include "core/base/near_order.hpp"

namespace gpu_profile {
namespace {

// A slice is recorded when it ends, so it may come in a later piece than what happened inside it. Only one
// that compiles or tunes kernels takes longer than this.
constexpr Time longest_awaited_slice = 10s;
// So many events take about 100 MB. Beyond them, the wait for such a slice is shortened.
constexpr size_t most_held_events = 2'000'000;
constexpr Time shortest_wait_for_slice = 500ms;

// The slices and the work have to be in order.
JoinedSlices join_in_order(std::span<const Slice> slices, std::vector<JoinedWork> work, size_t threads) {
  JoinedSlices joined{slices, {}, std::move(work)};
  joined.parents.reserve(slices.size());
  std::vector<Index> latest(threads, no_index);
  const auto innermost = [&](Index thread, const auto& is_open) {
    Index& open = latest[thread];
    while (open != no_index && !is_open(slices[open].span)) open = joined.parents[open];
    return open;
  };
  const auto open_until = [&](Time time) {
    for (Index next = size_of(joined.parents); next < slices.size() && slices[next].span.start <= time;
         ++next) {
      // Rounding may make a slice end just after its parent, or after the start of the next one.
      const Time middle = slices[next].span.start + slices[next].span.length() / 2;
      joined.parents.push_back(
          innermost(slices[next].thread, [&](Interval span) { return span.end > middle; }));
      latest[slices[next].thread] = next;
    }
  };
  for (JoinedWork& one : joined.work) {
    open_until(one.launched);
    if (one.thread != no_index)
      one.slice = innermost(one.thread, [&](Interval span) { return span.end > one.launched; });
  }
  open_until(never);
  return joined;
}

// In parts that end where no slice is open, so that what the caller keeps for each slice stays small.
void join_in_parts(std::span<const Slice> slices, std::span<const JoinedWork> work, size_t threads,
                   const SliceJoin::Take& take) {
  constexpr size_t slices_in_part = 1U << 16;
  do {
    size_t count = 0;
    for (Time open = -never;
         count < slices.size() && (count < slices_in_part || slices[count].span.start <= open); ++count)
      open = std::max(open, slices[count].span.end);
    const auto end = std::partition_point(work.begin(), work.end(), [&](const JoinedWork& one) {
      return count == slices.size() || one.launched < slices[count].span.start;
    });
    take(join_in_order(slices.first(count), {work.begin(), end}, threads));
    slices = slices.subspan(count);
    work = {end, work.end()};
  } while (!slices.empty());
}

void sort_by_launch(std::vector<JoinedWork>& work) {
  sort_nearly_sorted(work, [](const JoinedWork& a, const JoinedWork& b) { return a.launched < b.launched; });
}

// Takes out those for which `is_taken` is true.
template <class Event>
std::vector<Event> take_events(std::vector<Event>& events, const auto& is_taken) {
  std::vector<Event> taken;
  std::copy_if(events.begin(), events.end(), std::back_inserter(taken), is_taken);
  std::erase_if(events, is_taken);
  return taken;
}

}  // namespace

void SliceJoin::add(const Timeline& piece, const Take& take) {
  if (!has_slices_) return;
  const std::vector<Slice>& slices = piece.slices_of(category_);
  for (const GpuWork& work : piece.work) {
    JoinedWork& joined = work_.emplace_back(JoinedWork{work, piece.launch_time(work)});
    if (work.launch == no_index) continue;
    joined.thread = piece.calls[work.launch].thread;
    joined.call_name = piece.calls[work.launch].name;
  }
  const bool is_last = piece.share.end == never;
  if (is_last && slices_.empty()) {
    sort_by_launch(work_);
    return join_in_parts(slices, std::exchange(work_, {}), piece.threads.size(), take);
  }
  slices_.insert(slices_.end(), slices.begin(), slices.end());
  const size_t held = slices_.size() + work_.size();
  if (is_last) return hand_over_until(never, piece.threads.size(), take);
  if (held < next_hand_over_) return;
  // A piece has the launches of all work that is still to come.
  const Time first_launch = piece.calls.empty() ? never : piece.calls[0].span.start;
  const Time wait = held > most_held_events ? shortest_wait_for_slice : longest_awaited_slice;
  hand_over_until(std::min(first_launch, piece.share.end - wait), piece.threads.size(), take);
  next_hand_over_ = (slices_.size() + work_.size()) * 3 / 2;
}

void SliceJoin::hand_over_until(Time horizon, size_t threads, const Take& take) {
  sort_outer_first(slices_);
  sort_by_launch(work_);
  std::vector<Time> cuts(threads, horizon);
  for (const Slice& slice : slices_) {
    if (slice.span.end > horizon) cuts[slice.thread] = std::min(cuts[slice.thread], slice.span.start);
  }
  const std::vector<Slice> slices =
      take_events(slices_, [&](const Slice& slice) { return slice.span.start < cuts[slice.thread]; });
  const std::vector<JoinedWork> work = take_events(work_, [&](const JoinedWork& one) {
    return one.launched < (one.thread == no_index ? horizon : cuts[one.thread]);
  });
  join_in_parts(slices, work, threads, take);
}

}  // namespace gpu_profile
