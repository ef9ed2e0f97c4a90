#include "core/report/excerpt.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// These three keep the page to a few megabytes, however large the job is.
constexpr size_t most_excerpts = 16;
constexpr size_t most_bars = 160'000;    // of all excerpts together
constexpr size_t most_bar_names = 1500;  // of each excerpt
// A longer name fits in no bar and no tooltip.
constexpr size_t longest_bar_name = 100;
// This many lanes of the host, and as many of the GPU, about fill the timeline's height.
constexpr size_t most_lanes = 10;
// Operators have lanes of their own beside those, and the part of an excerpt's bars that the others leave, or
// this.
constexpr size_t most_operator_lanes = 6;
constexpr size_t least_operator_bars_parts = 4;
// A few ranks show what a finding is about, and leave room for those of other findings.
constexpr size_t most_ranks_of_finding = 3;
// So many ranks from all over a large job give the blamed ones something to be compared with.
constexpr size_t ranks_for_comparison = 4;
// A stretch is shown with this part of its length added on both sides, so that its edges can be seen.
constexpr int margin_parts = 10;

// The ranks of the findings, then the rank that waits the most, then some from all over the job;
// in a small job, all.
std::vector<std::string> ranks_that_matter(const Summary& summary) {
  std::vector<const RankSummary*> working;
  for (const RankSummary& rank : summary.ranks) {
    if (rank.identity.program == summary.longest_program && rank.gpu_time && rank.gpu_time->span)
      working.push_back(&rank);
  }
  std::vector<std::string> files;
  const auto add = [&](const RankSummary* rank) {
    if (files.size() < most_excerpts &&
        std::find(files.begin(), files.end(), rank->process.file) == files.end())
      files.push_back(rank->process.file);
  };
  for (const Finding& finding : summary.findings) {
    size_t added = 0;
    for (const RankSummary* rank : working) {
      const bool is_blamed =
          (finding.kind == "straggler" || finding.kind == "hang") &&
          std::binary_search(finding.ranks.begin(), finding.ranks.end(), rank->identity.rank);
      if (is_blamed && added++ < most_ranks_of_finding) add(rank);
    }
  }
  if (working.size() > most_excerpts)
    add(*std::max_element(working.begin(), working.end(),
                          [](auto* a, auto* b) { return a->gpu_time->wait < b->gpu_time->wait; }));
  const size_t samples = working.size() <= most_excerpts ? working.size() : ranks_for_comparison;
  for (size_t sample = 0; sample < samples; ++sample) add(working[sample * working.size() / samples]);
  for (const RankSummary& rank : summary.ranks) {
    if (rank.identity.program != summary.longest_program && rank.gpu_time && rank.gpu_time->span &&
        summary.ranks.size() <= most_excerpts)
      add(&rank);
  }
  return files;
}

// Lanes are shown in this order.
struct LaneKey {
  enum class Side : uint8_t { host, gpu };
  // The calls of MPI of all threads share one lane, which is the last of the host.
  static constexpr Index mpi_thread = no_index;

  Side side = Side::host;
  Index owner = 0;  // the thread or the device
  SliceList list{};
  Category category{};
  uint32_t row = 0;  // the depth of the slices, or the stream

  static LaneKey of(const GpuWork& work) {
    return {.side = Side::gpu, .owner = work.device, .row = work.stream};
  }
  [[nodiscard]] bool has_operators() const { return category == Category::torch_operator; }
  [[nodiscard]] auto parts() const { return std::tie(side, owner, list, category, row); }
  bool operator<(const LaneKey& other) const { return parts() < other.parts(); }
};

class LaneMaker {
 public:
  LaneMaker(const Timeline& timeline, IntervalSet shown) : timeline_(timeline), shown_(std::move(shown)) {}

  [[nodiscard]] bool shows(Interval span) const {
    bool meets = false;
    for (const Interval& part : shown_.parts()) meets |= span.start < part.end && span.end >= part.start;
    return meets;
  }

  void add(const LaneKey& lane, Interval span, Index name, BarKind kind) {
    if (shows(span)) lanes_[lane].push_back({span, name, kind});
  }

  // Each slice goes to the lane of its thread, category and depth. With no `depths`, all are 0.
  void add_slices(SliceList list, const std::vector<Slice>& slices, const std::vector<uint32_t>& depths) {
    for (size_t index = 0; index < slices.size(); ++index) {
      const Slice& slice = slices[index];
      if (!shows(slice.span) || timeline_.describe(slice.category).title.empty()) continue;
      add({LaneKey::Side::host, slice.thread, list, slice.category, depths.empty() ? 0 : depths[index]},
          slice.span, slice.name, list == SliceList::calls ? BarKind::call : BarKind::range);
    }
  }

  void add_collective(const LaneKey& lane, const Collective& collective, Index name) {
    if (collective.waiting().length() > Time(0)) add(lane, collective.waiting(), name, BarKind::wait);
    if (collective.transferring().length() > Time(0))
      add(lane, collective.transferring(), name,
          collective.matched ? BarKind::transfer : BarKind::communication);
  }

  // The names of bars count through the timeline's names, and then through `collective_names`.
  Excerpt finish(size_t budget, const std::vector<std::string>& collective_names) && {
    Excerpt excerpt;
    const auto is_of_operators = std::mem_fn(&LaneKey::has_operators);
    const auto is_of_host = [](const LaneKey& lane) {
      return lane.side == LaneKey::Side::host && !lane.has_operators();
    };
    drop_lanes_past(most_lanes, is_of_host);
    drop_lanes_past(most_lanes, [](const LaneKey& lane) { return lane.side == LaneKey::Side::gpu; });
    drop_lanes_past(most_operator_lanes, is_of_operators);
    const size_t others =
        std::min(bar_count(false), budget - std::min(bar_count(true), budget / least_operator_bars_parts));
    for (const bool of_operators : {false, true}) {
      const size_t room = std::max(of_operators ? budget - others : others, 2 * most_lanes);
      for (Time resolution = 1us; bar_count(of_operators) > room; resolution *= 2) {
        for (auto& [lane, bars] : lanes_) {
          if (lane.has_operators() == of_operators) merge_short(bars, resolution);
        }
        excerpt.is_merged = true;
      }
    }
    std::map<Index, Index> renumbered;
    excerpt.names = {"(others)"};
    for (auto& [lane, bars] : lanes_) {
      for (Bar& bar : bars) {
        const auto [known, is_new] = renumbered.try_emplace(bar.name, 0);
        if (is_new && excerpt.names.size() < most_bar_names) {
          known->second = size_of(excerpt.names);
          const std::string& name = bar.name < size_of(timeline_.names)
                                        ? timeline_.names[bar.name]
                                        : collective_names[bar.name - size_of(timeline_.names)];
          excerpt.names.push_back(
              abridged(lane.side == LaneKey::Side::gpu ? shorten_kernel_name(name) : name, longest_bar_name));
        }
        bar.name = known->second;
      }
      excerpt.lanes.emplace_back(label_of(lane), std::move(bars));
    }
    return excerpt;
  }

 private:
  [[nodiscard]] size_t bar_count(bool of_operators) const {
    size_t count = 0;
    for (const auto& [lane, bars] : lanes_) count += lane.has_operators() == of_operators ? bars.size() : 0;
    return count;
  }

  // Drops those in which the least happens.
  void drop_lanes_past(size_t limit, const auto& is_among) {
    std::multimap<Time, LaneKey, std::greater<>> by_time;
    for (auto& [lane, bars] : lanes_) {
      if (!is_among(lane)) continue;
      std::stable_sort(bars.begin(), bars.end(),
                       [](const Bar& a, const Bar& b) { return a.span.start < b.span.start; });
      Time total{0};
      for (const Bar& bar : bars) total += bar.span.length();
      by_time.emplace(total, lane);
    }
    for (size_t kept = 0; const auto& [total, lane] : by_time) {
      if (++kept > limit) lanes_.erase(lane);
    }
  }

  // A merged bar takes the name and kind of its longest part.
  static void merge_short(std::vector<Bar>& bars, Time resolution) {
    size_t kept = 0;
    Time longest{0};
    for (const Bar next : bars) {
      Bar* last = kept == 0 ? nullptr : &bars[kept - 1];
      if (last == nullptr || next.span.end - last->span.start > resolution) {
        bars[kept++] = next;
        longest = next.span.length();
        continue;
      }
      if (next.span.length() > longest)
        std::tie(last->name, last->kind, longest) = std::tuple(next.name, next.kind, next.span.length());
      last->span.end = std::max(last->span.end, next.span.end);
      last->count += next.count;
    }
    bars.resize(kept);
  }

  [[nodiscard]] std::string label_of(const LaneKey& lane) const {
    if (lane.side == LaneKey::Side::gpu) return fmt::format("GPU {} stream {}", lane.owner, lane.row);
    if (lane.owner == LaneKey::mpi_thread) return "MPI";
    const Thread& thread = timeline_.threads[lane.owner];
    const std::string whose = thread.is_main ? "host"
                              : thread.name.starts_with("pt_autograd")
                                  ? "autograd"
                                  : "thread " + std::to_string(thread.id);
    return fmt::format("{} {}", whose, timeline_.describe(lane.category).title);
  }

  const Timeline& timeline_;
  IntervalSet shown_;
  std::map<LaneKey, std::vector<Bar>> lanes_;
};

// For each range, how many of its own thread's ranges the tree has around it.
std::vector<uint32_t> depths_in_tree(const std::vector<Slice>& ranges, const RangeTree& tree) {
  std::vector<uint32_t> depths(ranges.size());
  for (size_t index = 0; index < ranges.size(); ++index) {
    const Index parent = tree.parent_of[index];
    depths[index] =
        parent == no_index || ranges[parent].thread != ranges[index].thread ? 0 : depths[parent] + 1;
  }
  return depths;
}

// For each slice, a depth below that of all the slices of its thread that are still open when it starts.
std::vector<uint32_t> depths_by_overlap(const std::vector<Slice>& slices, size_t threads) {
  std::vector<uint32_t> depths;
  std::vector<std::vector<Time>> open_ends(threads);
  for (const Slice& slice : slices) {
    std::vector<Time>& ends = open_ends[slice.thread];
    while (!ends.empty() && ends.back() <= slice.span.start) ends.pop_back();
    depths.push_back(size_of(ends));
    ends.push_back(slice.span.end);
  }
  return depths;
}

}  // namespace

std::vector<Interval> ExcerptPlan::shown() const {
  std::vector<Interval> spans;
  for (const auto& [name, stretch] : stretches)
    spans.push_back(
        {stretch.start - stretch.length() / margin_parts, stretch.end + stretch.length() / margin_parts});
  return spans;
}

ExcerptPlan plan_excerpts(const Summary& summary) {
  ExcerptPlan plan;
  if (!summary.window) return plan;
  plan.files = ranks_that_matter(summary);
  plan.events_each = most_bars / std::max<size_t>(plan.files.size(), 1);
  const StepGrid& grid = summary.grid;
  if (grid.steps_in_cell == 0) return plan;
  std::vector<Interval> steps;
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell)
    steps.push_back(grid.steps_of_cell(cell));
  std::stable_sort(steps.begin(), steps.end(),
                   [](const Interval& a, const Interval& b) { return a.length() < b.length(); });
  plan.stretches = {{"typical step", steps[(steps.size() - 1) / 2]}, {"worst step", steps.back()}};
  if (has_hang(summary.findings))
    plan.stretches.emplace_back("end", Interval{grid.edges[grid.cells() - 1], summary.window->span.end});
  return plan;
}

Excerpt excerpt_of(const std::string& file, const Timeline& timeline, const RangeTree& tree,
                   const Collectives& collectives, const ExcerptPlan& plan) {
  const size_t events =
      timeline.event_count() + collectives.all.size() - timeline.slices_of(Category::torch_operator).size();
  const bool is_whole = plan.stretches.empty() || (!timeline.outlined && events <= plan.events_each);
  LaneMaker lanes(timeline, IntervalSet(is_whole ? std::vector{timeline.window} : plan.shown()));

  timeline.for_each_list([&](SliceList list, const std::vector<Slice>& slices) {
    switch (list) {
      case SliceList::ranges: return lanes.add_slices(list, slices, depths_in_tree(slices, tree));
      case SliceList::own:
        return lanes.add_slices(list, slices, depths_by_overlap(slices, timeline.threads.size()));
      case SliceList::calls: return lanes.add_slices(list, slices, {});
    }
  });
  for (const GpuWork& work : timeline.work) {
    if (work.kind == WorkKind::communication || !lanes.shows(work.span)) continue;
    lanes.add(LaneKey::of(work), work.span, timeline.configs[work.config].name,
              work.kind == WorkKind::copy ? BarKind::copy : BarKind::compute);
  }
  for (const Collective& collective : collectives.all) {
    if (collective.work == no_index) {
      lanes.add_collective({.owner = LaneKey::mpi_thread}, collective,
                           size_of(timeline.names) + collective.name);
    } else {
      const GpuWork& work = timeline.work[collective.work];
      lanes.add_collective(LaneKey::of(work), collective, timeline.configs[work.config].name);
    }
  }
  Excerpt excerpt = std::move(lanes).finish(plan.events_each, collectives.names);
  excerpt.file = file;
  excerpt.is_whole = is_whole;
  excerpt.is_merged |= is_whole && timeline.outlined;
  return excerpt;
}

}  // namespace gpu_profile
