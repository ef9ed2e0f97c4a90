#include "core/analysis/habits.hpp"

#include <fmt/core.h>

#include "core/analysis/wording.hpp"

namespace gpu_profile {
namespace {

using recording::Memory;

// A longer gap is the host doing something else than launching.
constexpr Time long_gap = 1ms;
// Measured on an H200: what tracing adds to a launch, and to a range.
constexpr Time cost_of_call = 1500ns;
constexpr Time cost_of_range = 80ns;

struct Tally {
  Time total{0};
  uint64_t count = 0;
  Time longest{0};
  Index before = no_index, after = no_index;  // the calls around the longest

  void add(Time time, Index call_before = no_index, Index call_after = no_index) {
    total += time;
    ++count;
    if (time <= longest) return;
    longest = time;
    before = call_before;
    after = call_after;
  }
};

using Tallies = std::map<Index, Tally>;  // by node

Tally sum_of(const Tallies& tallies) {
  Tally sum;
  for (const auto& [node, tally] : tallies) {
    sum.total += tally.total;
    sum.count += tally.count;
  }
  return sum;
}

Index largest_in(const Tallies& tallies) {
  const auto less = [](const auto& a, const auto& b) { return a.second.total < b.second.total; };
  return std::max_element(tallies.begin(), tallies.end(), less)->first;
}

class HabitFinder {
 public:
  HabitFinder(const Timeline& timeline, const RangeTree& tree, const Partition& partition, Interval stretch)
      : timeline_(timeline), tree_(tree), partition_(partition) {
    habits_.stretch = stretch;
  }

  Habits find() && {
    auto next = timeline_.work.begin();
    for (const Interval& idle : partition_.idle.parts()) {
      while (next != timeline_.work.end() && next->span.start < idle.end) ++next;
      if (next != timeline_.work.end() && next->launch != no_index)
        add_gap(idle.within(habits_.stretch), next->launch);
    }
    for (const GpuWork& work : timeline_.work) {
      if (work.kind == WorkKind::copy && work.launch != no_index && habits_.stretch.holds(work.span.start))
        add_copy(work);
    }
    note_gaps();
    note_copies();
    note_overhead();
    return std::move(habits_);
  }

 private:
  [[nodiscard]] bool exceeds(Time cost, int percent) const {
    return cost > Time(0) && cost * 100 >= habits_.stretch.length() * percent;
  }
  [[nodiscard]] const std::string& call_name(Index call) const {
    return timeline_.names[timeline_.calls[call].name];
  }
  [[nodiscard]] std::string around(const Tally& tally) const {
    if (tally.after == no_index) return "";
    return tally.before == no_index ? "before " + call_name(tally.after)
                                    : "between " + call_name(tally.before) + " and " + call_name(tally.after);
  }

  // A gap whose next work had been launched before it began is not the host's doing.
  void add_gap(Interval gap, Index launch) {
    const HostCall& call = timeline_.calls[launch];
    if (gap.length() == Time(0) || call.span.end <= gap.start) return;
    const Index before = launch == 0 ? no_index : launch - 1;
    Tallies& by_length = gap.length() < long_gap ? short_gaps_ : long_gaps_;
    parts_.clear();
    tree_.innermost[tree_.waiter[call.thread]].for_each_within(
        gap, [&](Index range, Time time) { parts_.emplace_back(tree_.node_at(range), time); });
    std::sort(parts_.begin(), parts_.end());
    std::pair<Index, Time> largest{0, -1ns};
    for (auto part = parts_.begin(); part != parts_.end();) {
      const Index node = part->first;
      Time total{0};
      for (; part != parts_.end() && part->first == node; ++part) total += part->second;
      idle_[node].add(total, before, launch);
      if (total > largest.second) largest = {node, total};
    }
    by_length[largest.first].add(gap.length(), before, launch);
  }

  void add_copy(const GpuWork& copy) {
    const WorkShape& shape = timeline_.shapes[copy.shape];
    const Index node = tree_.node_at(tree_.range_of(copy));
    const Time exposed = partition_.copy.length_within(copy.span);
    if (shape.from == Memory::pageable || shape.to == Memory::pageable) {
      pageable_[node].add(exposed);
      pageable_bytes_ += shape.bytes;
    }
    const Index next = copy.launch + 1;
    const bool then_waits = next < size_of(timeline_.calls) &&
                            call_name(next).ends_with("StreamSynchronize") &&
                            timeline_.calls[next].thread == timeline_.calls[copy.launch].thread;
    const bool blocks =
        call_name(copy.launch).find("Async") == std::string::npos && shape.from != Memory::fill;
    // The queue has run dry, and the GPU waits for the host to fill it again.
    if (then_waits || blocks || shape.to == Memory::pageable)
      synchronising_[node].add(partition_.idle.length_within({copy.span.end, copy.span.end + long_gap}));
  }

  void note_gaps() {
    constexpr size_t most_ranges = 32;
    for (const auto& [node, tally] : idle_)
      habits_.idle.push_back({tree_.path_of(node), tally.total, tally.longest, around(tally)});
    std::stable_sort(habits_.idle.begin(), habits_.idle.end(),
                     [](const auto& a, const auto& b) { return a.total > b.total; });
    habits_.idle.resize(std::min(habits_.idle.size(), most_ranges));

    for (const auto& [node, tally] : long_gaps_) {
      if (!exceeds(tally.total, 5)) continue;
      habits_.found.push_back(
          {"idle-gap", tree_.path_of(node), tally.total, "is idle" + in_range(tree_.path_of(node)),
           fmt::format("{} {}, {}. Shorten what the host does there, or overlap it with GPU work.",
                       tally.count == 1 ? "That is one gap of"
                                        : "The longest of " + counted(tally.count, "gap") + " is",
                       format_time(tally.longest), around(tally))});
    }
    if (const Tally all = sum_of(short_gaps_); exceeds(all.total, 10)) {
      const RangePath most = tree_.path_of(largest_in(short_gaps_));
      habits_.found.push_back(
          {"launch-bound", most, all.total,
           "waits for launches" + (most.empty() ? "" : ", most of all" + in_range(most) + ","),
           fmt::format("The host is slower than its kernels, which leaves {} of {} on average. Use larger "
                       "batches, fused kernels or CUDA graphs.",
                       counted(all.count, "gap"), format_time(all.total / all.count))});
    }
  }

  void note_copies() {
    if (const Tally all = sum_of(pageable_); exceeds(all.total, 2)) {
      const RangePath most = tree_.path_of(largest_in(pageable_));
      habits_.found.push_back(
          {"pageable-copies", most, all.total, "only copies pageable memory" + in_range(most),
           fmt::format("That is {} in all, at {} each. Use pinned memory (pin_memory=True), and copy with "
                       "non_blocking=True.",
                       format_bytes(static_cast<double>(pageable_bytes_)),
                       format_bytes(static_cast<double>(pageable_bytes_) / static_cast<double>(all.count)))});
    }
    if (const Tally all = sum_of(synchronising_); exceeds(all.total, 2) && all.count > 2) {
      const RangePath most = tree_.path_of(largest_in(synchronising_));
      habits_.found.push_back({"synchronising-copies", most, all.total,
                               "runs dry after copies" + in_range(most),
                               fmt::format("The host waited for {} copies, as .item(), .cpu() and cudaMemcpy "
                                           "do. Read results less often, or copy asynchronously.",
                                           format_count(all.count))});
    }
  }

  // It slows the job only as far as the GPU waits for the host.
  void note_overhead() {
    const auto within = [&](const auto& event) { return habits_.stretch.holds(event.span.start); };
    const auto calls = std::count_if(timeline_.calls.begin(), timeline_.calls.end(), within);
    const auto ranges = std::count_if(timeline_.ranges.begin(), timeline_.ranges.end(), within);
    habits_.ranges = static_cast<uint64_t>(ranges);
    habits_.overhead = calls * cost_of_call + ranges * cost_of_range;
    const Time cost = std::min(habits_.overhead, sum_of(short_gaps_).total);
    if (!exceeds(cost, 3)) return;
    habits_.found.push_back(
        {"profiler-overhead",
         {},
         cost,
         "waits for the profiler itself",
         fmt::format("That is an estimate, from {} at {} each; the job is about that much faster unprofiled.",
                     counted(static_cast<uint64_t>(calls), "traced call"), format_time(cost_of_call))});
  }

  const Timeline& timeline_;
  const RangeTree& tree_;
  const Partition& partition_;
  Tallies idle_, short_gaps_, long_gaps_, pageable_, synchronising_;
  std::vector<std::pair<Index, Time>> parts_;  // of the gap in hand, by node
  uint64_t pageable_bytes_ = 0;
  Habits habits_;
};

}  // namespace

Habits find_habits(const Timeline& timeline, const RangeTree& tree, const Partition& partition,
                   Interval stretch) {
  return HabitFinder(timeline, tree, partition, stretch).find();
}

std::string in_range(const RangePath& range) {
  return range.empty() ? "" : " in \"" + abridged(range.back(), 80) + "\"";
}

}  // namespace gpu_profile
