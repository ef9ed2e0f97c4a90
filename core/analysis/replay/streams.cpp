// What GPU work depends on: its launch, the work before it in its stream, and work in other streams.
//
// Waits between streams are taken from the recording where it has them. Otherwise they are inferred: work is
// taken to wait for what was launched just before it into another stream, if it did not start before that
// ended. Either way, work that starts late, just as other work ends, has waited for that.
#include <numeric>

#include "core/analysis/replay/draft.hpp"
#include "core/base/near_order.hpp"

namespace gpu_profile::replay {
namespace {

// What a GPU needs from the end of one kernel, and from the end of a launch, to the start of a kernel.
constexpr Time usual_gap = 1500ns, usual_latency = 5us;
// A longer delay than this has a cause that the recording lacks, such as another process on the GPU.
constexpr Time longest_latency = 100us;
// So many launches, and so many ends of work, are searched for what some work has waited for.
constexpr size_t most_earlier_launches = 32, most_earlier_ends = 8;

uint64_t stream_of(const Work& work) {
  return uint64_t{work.device} << 32 | work.stream;
}

// Each is some work, and earlier work in another stream that it waits for.
using Waits = std::vector<std::pair<Index, Index>>;

void infer_waits(const std::vector<Work>& work, const std::vector<Index>& by_launch, bool only_in_graphs,
                 Waits& waits) {
  std::vector<uint64_t> seen;
  for (size_t place = 0; place < by_launch.size(); ++place) {
    const Work& own = work[by_launch[place]];
    seen.clear();
    for (size_t back = 1; back <= std::min(place, most_earlier_launches); ++back) {
      const Work& other = work[by_launch[place - back]];
      if (stream_of(other) == stream_of(own) || (only_in_graphs && other.launch != own.launch)) break;
      if (other.device != own.device || std::find(seen.begin(), seen.end(), stream_of(other)) != seen.end())
        continue;
      seen.push_back(stream_of(other));
      waits.emplace_back(by_launch[place], by_launch[place - back]);
    }
  }
}

// A stream that has no work of its own passes on what it waits for.
void add_recorded_waits(const std::vector<Work>& work, const std::vector<Index>& by_launch,
                        const std::vector<StreamWait>& all, Waits& waits) {
  const auto from = [&](Time time) {
    return std::partition_point(all.begin(), all.end(),
                                [&](const StreamWait& one) { return one.time < time; });
  };
  const std::span<const StreamWait> recorded(from(work[by_launch[0]].launch.first),
                                             from(work[by_launch.back()].launch.first));
  std::vector<Index> by_mark(recorded.size());
  std::iota(by_mark.begin(), by_mark.end(), 0);
  sort_nearly_sorted(by_mark, [&](Index a, Index b) { return recorded[a].marked < recorded[b].marked; });
  std::map<uint32_t, std::vector<Index>> fronts;  // by stream: what its next work comes after
  std::vector<std::vector<Index>> marked(recorded.size());
  size_t next_mark = 0, next_wait = 0;
  for (const Index index : by_launch) {
    for (const Time launched = work[index].launch.first;;) {
      const Time mark = next_mark < by_mark.size() ? recorded[by_mark[next_mark]].marked : never;
      const Time wait = next_wait < recorded.size() ? recorded[next_wait].time : never;
      if (std::min(mark, wait) > launched) break;
      if (mark <= wait) {
        const Index place = by_mark[next_mark++];
        marked[place] = fronts[recorded[place].awaited];
        continue;
      }
      std::vector<Index>& front = fronts[recorded[next_wait].stream];
      for (const Index other : std::exchange(marked[next_wait++], {})) {
        const auto alike = std::find_if(front.begin(), front.end(),
                                        [&](Index one) { return work[one].stream == work[other].stream; });
        if (alike == front.end())
          front.push_back(other);
        else
          *alike = std::max(*alike, other);
      }
    }
    for (const Index other : std::exchange(fronts[work[index].stream], {index})) {
      if (stream_of(work[other]) != stream_of(work[index])) waits.emplace_back(index, other);
    }
  }
}

Waits waits_between_streams(const std::vector<Work>& work, const std::vector<StreamWait>& recorded) {
  Waits waits;
  if (std::all_of(work.begin(), work.end(),
                  [&](const Work& one) { return stream_of(one) == stream_of(work[0]); }))
    return waits;
  std::vector<Index> by_launch(work.size());
  std::iota(by_launch.begin(), by_launch.end(), 0);
  std::stable_sort(by_launch.begin(), by_launch.end(),
                   [&](Index a, Index b) { return work[a].launch.first < work[b].launch.first; });
  infer_waits(work, by_launch, !recorded.empty(), waits);
  if (!recorded.empty()) add_recorded_waits(work, by_launch, recorded, waits);
  std::erase_if(waits,
                [&](const auto& wait) { return work[wait.second].span.end > work[wait.first].span.start; });
  std::sort(waits.begin(), waits.end());
  return waits;
}

// The work whose end lets `own` start, if that is later than `ready`.
Index work_that_frees(const Work& own, Time ready, const std::vector<Work>& work,
                      const FinishedWork& finished) {
  const std::span<const Index> done = finished.by(own.span.start);
  for (size_t back = 1; back <= std::min(done.size(), most_earlier_ends); ++back) {
    const Work& other = work[done[done.size() - back]];
    if (other.span.end <= ready) break;
    // Work that is launched later cannot be waited for, but it can fill the GPU.
    if (&other != &own && (other.launch.first <= own.launch.first || other.device == own.device))
      return done[done.size() - back];
  }
  return no_index;
}

// A kernel that fills the GPU lets other work start only near its end, when its last blocks run.
Index kernel_that_makes_room(Index index, const std::vector<Work>& work) {
  const Work& own = work[index];
  Index found = no_index;
  for (Index other = index - std::min<Index>(index, most_earlier_ends); other < index; ++other) {
    const Work& one = work[other];
    if (one.kind == WorkKind::compute && one.device == own.device && one.span.end > own.span.start &&
        one.span.start < own.span.start - longest_latency &&
        (found == no_index || one.span.end < work[found].span.end))
      found = other;
  }
  return found;
}

}  // namespace

void add_dependencies(const Events& events, const FinishedWork& finished,
                      const std::vector<PlacedWork>& placed, Draft& draft) {
  const std::vector<Work>& work = events.work;
  const Waits waits = waits_between_streams(work, draft.rank().timeline.stream_waits);
  auto wait = waits.begin();
  std::map<uint64_t, Index> latest;  // by stream
  std::vector<Index> earlier;
  for (Index index = 0; index < size_of(work); ++index) {
    const Work& own = work[index];
    const PlacedWork& place = placed[index];
    earlier.clear();
    if (const auto [known, is_new] = latest.try_emplace(stream_of(own), index); !is_new)
      earlier.push_back(std::exchange(known->second, index));
    for (; wait != waits.end() && wait->first == index; ++wait) earlier.push_back(wait->second);
    const Time launched =
        place.call == no_index ? -never : std::min(events.calls[place.call].span.end, own.span.start);
    Time free = -never;
    for (const Index other : earlier) free = std::max(free, work[other].span.end);
    const Time ready = std::max(free, launched);
    const auto wait_for = [&](Index other) {
      if (other == no_index) return;
      earlier.push_back(other);
      free = work[other].span.end;
    };
    if (own.span.start - usual_latency > ready) wait_for(work_that_frees(own, ready, work, finished));
    if (own.kind != WorkKind::copy && own.span.start - longest_latency > std::max(free, launched))
      wait_for(kernel_that_makes_room(index, work));

    const Time start = std::min(own.span.start, std::max({free, launched, draft.start()}) + longest_latency);
    Node& node = draft[place.first];
    node.before = own.span.start - start;
    // A rank that is recorded without its calls has only these delays to show its idle time.
    if (draft.rank().process.reduced) node.exposed = node.before;
    // A blocking copy is launched as its call begins, however long that then waits for earlier work.
    const bool is_held_in_call = place.call != no_index &&
                                 events.calls[place.call].role == Call::Role::copies_and_waits &&
                                 events.calls[place.call].span.start < free;
    const bool awaits_launch = launched > free && start - usual_latency > free && !is_held_in_call;
    for (const Index other : earlier) {
      const Time gap = start - work[other].span.end;
      draft.add_edge(place.first,
                     {work[other].span.end == free && !awaits_launch ? gap : std::min(gap, usual_gap),
                      placed[other].last});
      draft.keep_after(place.first, placed[other].last);
    }
    if (place.launch != no_index) {
      const Time lag = start - draft[place.launch].at;
      // What such a copy takes to start after that work, it also takes after its call.
      const Time least = is_held_in_call ? std::max(start - free, 2 * usual_latency) : 2 * usual_latency;
      draft.add_edge(place.first, {awaits_launch ? lag : std::min(lag, least), place.launch});
      draft.keep_after(place.first, place.launch);
    }
    if (place.last != place.first) draft.keep_after(place.last, place.first);
  }
}

}  // namespace gpu_profile::replay
