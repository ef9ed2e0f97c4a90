#include "core/report/excerpt.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_close_ranks = 16;
constexpr size_t most_close_events = 160'000;
constexpr size_t most_lanes = 10;  // of the host, and of the GPU
constexpr size_t most_close_names = 1500;

// The ranks of the findings, then the rank that waits the most, then some from all over the job;
// in a small job, all.
std::vector<std::string> ranks_that_matter(const Summary& summary) {
  std::vector<const RankSummary*> latest;
  for (const RankSummary& rank : summary.ranks) {
    if (rank.identity.latest && rank.gpu_time && rank.gpu_time->span) latest.push_back(&rank);
  }
  std::vector<std::string> files;
  const auto add = [&](const RankSummary* rank) {
    if (files.size() < most_close_ranks &&
        std::find(files.begin(), files.end(), rank->process.file) == files.end())
      files.push_back(rank->process.file);
  };
  for (const Finding& finding : summary.findings) {
    size_t added = 0;
    for (const RankSummary* rank : latest) {
      const bool is_blamed =
          (finding.kind == "straggler" || finding.kind == "hang") &&
          std::binary_search(finding.ranks.begin(), finding.ranks.end(), rank->identity.rank);
      if (is_blamed && added++ < 3) add(rank);
    }
  }
  if (latest.size() > most_close_ranks)
    add(*std::max_element(latest.begin(), latest.end(),
                          [](auto* a, auto* b) { return a->gpu_time->wait < b->gpu_time->wait; }));
  const size_t samples = latest.size() <= most_close_ranks ? latest.size() : 4;
  for (size_t sample = 0; sample < samples; ++sample) add(latest[sample * latest.size() / samples]);
  for (const RankSummary& rank : summary.ranks) {
    if (!rank.identity.latest && rank.gpu_time && rank.gpu_time->span &&
        summary.ranks.size() <= most_close_ranks)
      add(&rank);
  }
  return files;
}

class LaneMaker {
 public:
  LaneMaker(const Timeline& timeline, IntervalSet shown) : timeline_(timeline), shown_(std::move(shown)) {}

  [[nodiscard]] bool shows(Interval span) const {
    bool meets = false;
    for (const Interval& part : shown_.parts()) meets |= span.start < part.end && span.end >= part.start;
    return meets;
  }

  // Lanes are sorted by `place`, which starts with 0 for the host and 1 for the GPU.
  void add(std::array<uint32_t, 3> place, Interval span, Index name, BarKind kind) {
    if (shows(span)) lanes_[place].push_back({span, name, kind});
  }

  void add_operation(std::array<uint32_t, 3> place, const Collective& collective, Index name) {
    if (collective.waiting().length() > Time(0)) add(place, collective.waiting(), name, BarKind::wait);
    if (collective.transferring().length() > Time(0))
      add(place, collective.transferring(), name,
          collective.matched ? BarKind::transfer : BarKind::communication);
  }

  Excerpt finish(size_t budget, const std::vector<std::string>& mpi_names) && {
    Excerpt excerpt;
    drop_lanes_past_limit();
    for (Time resolution = 1us; slice_count() > budget; resolution *= 2) {
      for (auto& [place, slices] : lanes_) merge_short(slices, resolution);
      excerpt.is_merged = true;
    }
    std::map<Index, Index> renumbered;
    excerpt.names = {"(others)"};
    for (auto& [place, slices] : lanes_) {
      for (Bar& slice : slices) {
        const auto [known, is_new] = renumbered.try_emplace(slice.name, 0);
        if (is_new && excerpt.names.size() < most_close_names) {
          known->second = size_of(excerpt.names);
          const std::string& name = slice.name < size_of(timeline_.names)
                                        ? timeline_.names[slice.name]
                                        : mpi_names[slice.name - size_of(timeline_.names)];
          excerpt.names.push_back(abridged(place[0] == 1 ? shorten_kernel_name(name) : name, 100));
        }
        slice.name = known->second;
      }
      excerpt.lanes.emplace_back(label_of(place), std::move(slices));
    }
    return excerpt;
  }

  static constexpr uint32_t calls_lane = 100, mpi_lane = 101;

 private:
  [[nodiscard]] size_t slice_count() const {
    size_t count = 0;
    for (const auto& [place, slices] : lanes_) count += slices.size();
    return count;
  }

  // Those in which the least happens.
  void drop_lanes_past_limit() {
    for (const uint32_t side : {0U, 1U}) {
      std::multimap<Time, std::array<uint32_t, 3>, std::greater<>> by_time;
      for (auto& [place, slices] : lanes_) {
        std::stable_sort(slices.begin(), slices.end(),
                         [](const Bar& a, const Bar& b) { return a.span.start < b.span.start; });
        Time total{0};
        for (const Bar& slice : slices) total += slice.span.length();
        if (place[0] == side) by_time.emplace(total, place);
      }
      for (size_t kept = 0; const auto& [total, place] : by_time) {
        if (++kept > most_lanes) lanes_.erase(place);
      }
    }
  }

  // A merged slice takes the name and kind of its longest part.
  static void merge_short(std::vector<Bar>& slices, Time resolution) {
    size_t kept = 0;
    Time longest{0};
    for (const Bar next : slices) {
      Bar* last = kept == 0 ? nullptr : &slices[kept - 1];
      if (last == nullptr || next.span.end - last->span.start > resolution) {
        slices[kept++] = next;
        longest = next.span.length();
        continue;
      }
      if (next.span.length() > longest)
        std::tie(last->name, last->kind, longest) = std::tuple(next.name, next.kind, next.span.length());
      last->span.end = std::max(last->span.end, next.span.end);
      last->count += next.count;
    }
    slices.resize(kept);
  }

  [[nodiscard]] std::string label_of(const std::array<uint32_t, 3>& place) const {
    if (place[0] == 1) return fmt::format("GPU {} stream {}", place[1], place[2]);
    if (place[2] == mpi_lane) return "MPI";
    const Thread& thread = timeline_.threads[place[1]];
    const std::string whose = thread.is_main ? "host"
                              : thread.name.starts_with("pt_autograd")
                                  ? "autograd"
                                  : "thread " + std::to_string(thread.id);
    return whose + (place[2] == calls_lane ? " CUDA calls" : " ranges");
  }

  const Timeline& timeline_;
  IntervalSet shown_;
  std::map<std::array<uint32_t, 3>, std::vector<Bar>> lanes_;
};

}  // namespace

std::vector<Interval> ExcerptPlan::shown() const {
  std::vector<Interval> spans;
  for (const auto& [name, stretch] : stretches)
    spans.push_back({stretch.start - stretch.length() / 10, stretch.end + stretch.length() / 10});
  return spans;
}

ExcerptPlan plan_excerpts(const Summary& summary) {
  ExcerptPlan plan;
  if (!summary.window) return plan;
  plan.files = ranks_that_matter(summary);
  plan.events_each = most_close_events / std::max<size_t>(plan.files.size(), 1);
  const StepGrid& grid = summary.grid;
  if (grid.steps_in_cell == 0) return plan;
  std::vector<Interval> steps;
  for (size_t cell = grid.first_steady; cell < grid.end_steady; ++cell)
    steps.push_back({grid.edges[cell], grid.edges[cell + 1]});
  std::stable_sort(steps.begin(), steps.end(),
                   [](const Interval& a, const Interval& b) { return a.length() < b.length(); });
  plan.stretches = {{"typical step", steps[(steps.size() - 1) / 2]}, {"worst step", steps.back()}};
  if (!summary.findings.empty() && summary.findings[0].kind == "hang")
    plan.stretches.emplace_back("end", Interval{grid.edges[grid.cells() - 1], summary.window->span.end});
  return plan;
}

Excerpt excerpt_of(const std::string& file, const Timeline& timeline, const RangeTree& tree,
                   const Collectives& collectives, const ExcerptPlan& plan) {
  const size_t events =
      timeline.work.size() + timeline.calls.size() + timeline.ranges.size() + collectives.all.size();
  const bool is_whole = plan.stretches.empty() || (!timeline.outlined && events <= plan.events_each);
  LaneMaker lanes(timeline, IntervalSet(is_whole ? std::vector{timeline.window} : plan.shown()));

  std::vector<uint32_t> depths(timeline.ranges.size());
  for (size_t index = 0; index < timeline.ranges.size(); ++index) {
    const Slice& range = timeline.ranges[index];
    const Index parent = tree.parent_of[index];
    depths[index] =
        parent == no_index || timeline.ranges[parent].thread != range.thread ? 0 : depths[parent] + 1;
    if (range.category == Category::nvtx_range)
      lanes.add({0, range.thread, depths[index]}, range.span, range.name, BarKind::range);
  }
  for (const Slice& call : timeline.calls) {
    if (lanes.shows(call.span))
      lanes.add({0, call.thread, LaneMaker::calls_lane}, call.span, call.name, BarKind::call);
  }
  for (const GpuWork& work : timeline.work) {
    if (work.kind == WorkKind::communication || !lanes.shows(work.span)) continue;
    lanes.add({1, work.device, work.stream}, work.span, timeline.configs[work.config].name,
              work.kind == WorkKind::copy ? BarKind::copy : BarKind::compute);
  }
  for (const Collective& collective : collectives.all) {
    if (collective.work == no_index) {
      lanes.add_operation({0, no_index, LaneMaker::mpi_lane}, collective,
                          size_of(timeline.names) + collective.name);
    } else {
      const GpuWork& work = timeline.work[collective.work];
      lanes.add_operation({1, work.device, work.stream}, collective, timeline.configs[work.config].name);
    }
  }
  Excerpt excerpt = std::move(lanes).finish(plan.events_each, collectives.names);
  excerpt.file = file;
  excerpt.is_whole = is_whole;
  excerpt.is_merged |= is_whole && timeline.outlined;
  return excerpt;
}

}  // namespace gpu_profile
