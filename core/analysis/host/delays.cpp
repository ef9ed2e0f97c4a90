#include "core/analysis/host/delays.hpp"

#include <fmt/core.h>

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

using recording::Memory;

// A longer gap is the host doing something else than launching.
constexpr Time long_gap = 1ms;
// Measured on an H200: what tracing adds to a launch, and to a range.
constexpr Time cost_of_call = 1500ns;
constexpr Time cost_of_range = 80ns;

// The least part of the time that makes a finding. Every program has some short gaps between its kernels, so
// those need the most; pinning memory or dropping a synchronisation is little work, so those need the least.
constexpr Percent least_long_gaps{5}, least_short_gaps{10}, least_copying{2}, least_overhead{3};
// Fewer are the program's loading and saving, and not its steps.
constexpr uint64_t least_synchronising_copies = 3;
// The root gets each rank's idle time for only this many ranges, which bounds what a large job sends.
constexpr size_t most_idle_ranges = 32;

}  // namespace

void HostDelayFinder::Tally::add(Time time, Index name_before, Index name_after) {
  total += time;
  ++count;
  if (time <= longest) return;
  longest = time;
  before = name_before;
  after = name_after;
}

std::string HostDelayFinder::Tally::around(const std::vector<std::string>& names) const {
  if (after == no_index) return "";
  return before == no_index ? "before " + names[after] : "between " + names[before] + " and " + names[after];
}

HostDelayFinder::Tally HostDelayFinder::sum_of(const Tallies& tallies) {
  Tally sum;
  for (const Tally& tally : tallies) {
    sum.total += tally.total;
    sum.count += tally.count;
  }
  return sum;
}

RangePath HostDelayFinder::largest_in(const Tallies& tallies) const {
  const auto less = [](const Tally& a, const Tally& b) { return a.total < b.total; };
  return tree_.path_of(
      static_cast<Index>(std::max_element(tallies.begin(), tallies.end(), less) - tallies.begin()));
}

bool HostDelayFinder::is_worth_telling(Time cost, Percent least) const {
  return cost > Time(0) && reaches(cost, least, delays_.stretch.length());
}

HostDelayFinder::HostDelayFinder(const Timeline& outline, const RangeTree& tree, Interval stretch)
    : tree_(tree) {
  delays_.stretch = stretch;
  for (const Slice& range : outline.ranges) delays_.ranges += stretch.holds(range.span.start) ? 1 : 0;
}

void HostDelayFinder::add(const Timeline& piece, const Partition& partition) {
  auto next = piece.work.begin();
  for (const Interval& idle : partition.idle.parts()) {
    while (next != piece.work.end() && next->span.start < idle.end) ++next;
    if (next != piece.work.end() && next->launch != no_index)
      add_gap(piece, idle.within(delays_.stretch), next->launch);
  }
  for (const GpuWork& work : piece.work) {
    if (work.kind == WorkKind::copy && work.launch != no_index && delays_.stretch.holds(work.span.start))
      add_copy(piece, partition, work);
  }
  for (const auto& [node, span] : after_copies_)
    synchronising_[node].total += partition.idle.length_within(span);
  std::erase_if(after_copies_, [&](const auto& after) { return after.second.end <= partition.span.end; });

  const auto calls_before = [&](Time time) {
    return partition_point_near(piece.calls, 0, [&](const Slice& call) { return call.span.start < time; });
  };
  if (const Interval own = delays_.stretch.within(piece.share); own.length() > Time(0))
    calls_ += calls_before(own.end) - calls_before(own.start);
}

// A gap whose next work had been launched before it began is not the host's doing.
void HostDelayFinder::add_gap(const Timeline& piece, Interval gap, Index launch) {
  const Slice& call = piece.calls[launch];
  if (gap.length() == Time(0) || call.span.end <= gap.start) return;
  const Index before = launch == 0 ? no_index : piece.calls[launch - 1].name;
  parts_.clear();
  tree_.innermost[tree_.waiter[call.thread]].for_each_within(
      gap, [&](Index range, Time time) { parts_.emplace_back(tree_.node_at(range), time); });
  if (parts_.size() > 1) std::sort(parts_.begin(), parts_.end());
  std::pair<Index, Time> largest{0, -1ns};
  for (auto part = parts_.begin(); part != parts_.end();) {
    const Index node = part->first;
    Time total{0};
    for (; part != parts_.end() && part->first == node; ++part) total += part->second;
    idle_[node].add(total, before, call.name);
    if (total > largest.second) largest = {node, total};
  }
  (gap.length() < long_gap ? short_gaps_ : long_gaps_)[largest.first].add(gap.length(), before, call.name);
}

void HostDelayFinder::add_copy(const Timeline& piece, const Partition& partition, const GpuWork& copy) {
  const WorkConfig& config = piece.configs[copy.config];
  const Index node = tree_.node_at(tree_.range_of(copy));
  if (config.from == Memory::pageable || config.to == Memory::pageable) {
    pageable_[node].add(partition.copy.length_within(copy.span));
    pageable_bytes_ += config.bytes;
  }
  const auto name_of = [&](Index call) -> const std::string& { return piece.names[piece.calls[call].name]; };
  const Index next = copy.launch + 1;
  const bool then_waits = next < size_of(piece.calls) && name_of(next).ends_with("StreamSynchronize") &&
                          piece.calls[next].thread == piece.calls[copy.launch].thread;
  const bool blocks = name_of(copy.launch).find("Async") == std::string::npos && config.from != Memory::fill;
  if (!then_waits && !blocks && config.to != Memory::pageable) return;
  // The queue has run dry, and the GPU waits for the host to fill it again.
  ++synchronising_[node].count;
  after_copies_.emplace_back(node, Interval{copy.span.end, copy.span.end + long_gap});
}

void HostDelayFinder::note_gaps(const std::vector<std::string>& names) {
  for (Index node = 0; node < size_of(idle_); ++node) {
    const Tally& tally = idle_[node];
    if (tally.count > 0)
      delays_.idle.push_back({tree_.path_of(node), tally.total, tally.longest, tally.around(names)});
  }
  std::stable_sort(delays_.idle.begin(), delays_.idle.end(),
                   [](const auto& a, const auto& b) { return a.total > b.total; });
  delays_.idle.resize(std::min(delays_.idle.size(), most_idle_ranges));

  for (Index node = 0; node < size_of(long_gaps_); ++node) {
    const Tally& tally = long_gaps_[node];
    if (!is_worth_telling(tally.total, least_long_gaps)) continue;
    delays_.found.push_back(
        {"idle-gap", tree_.path_of(node), tally.total, "is idle" + in_range(tree_.path_of(node)),
         fmt::format("{} {}, {}. Shorten what the host does there, or overlap it with GPU work.",
                     tally.count == 1 ? "That is one gap of"
                                      : "The longest of " + counted(tally.count, "gap") + " is",
                     format_time(tally.longest), tally.around(names))});
  }
  if (const Tally all = sum_of(short_gaps_); is_worth_telling(all.total, least_short_gaps)) {
    const RangePath most = largest_in(short_gaps_);
    delays_.found.push_back(
        {"launch-bound", most, all.total,
         "waits for launches" + (most.empty() ? "" : ", most of all" + in_range(most) + ","),
         fmt::format("The host is slower than its kernels, which leaves {} of {} on average. Use larger "
                     "batches, fused kernels or CUDA graphs.",
                     counted(all.count, "gap"), format_time(all.total / all.count))});
  }
}

void HostDelayFinder::note_copies() {
  if (const Tally all = sum_of(pageable_); is_worth_telling(all.total, least_copying)) {
    const RangePath most = largest_in(pageable_);
    delays_.found.push_back(
        {"pageable-copies", most, all.total, "only copies pageable memory" + in_range(most),
         fmt::format("That is {} in all, at {} each. Use pinned memory (pin_memory=True), and copy with "
                     "non_blocking=True.",
                     format_bytes(static_cast<double>(pageable_bytes_)),
                     format_bytes(static_cast<double>(pageable_bytes_) / static_cast<double>(all.count)))});
  }
  if (const Tally all = sum_of(synchronising_);
      is_worth_telling(all.total, least_copying) && all.count >= least_synchronising_copies) {
    const RangePath most = largest_in(synchronising_);
    delays_.found.push_back({"synchronising-copies", most, all.total,
                             "runs dry after copies" + in_range(most),
                             fmt::format("The host waited for {} copies, as .item(), .cpu() and cudaMemcpy "
                                         "do. Read results less often, or copy asynchronously.",
                                         format_count(all.count))});
  }
}

// It slows the job only as far as the GPU waits for the host.
void HostDelayFinder::note_overhead() {
  delays_.overhead =
      static_cast<int64_t>(calls_) * cost_of_call + static_cast<int64_t>(delays_.ranges) * cost_of_range;
  const Time cost = std::min(delays_.overhead, sum_of(short_gaps_).total);
  if (!is_worth_telling(cost, least_overhead)) return;
  delays_.found.push_back(
      {"profiler-overhead",
       {},
       cost,
       "waits for the profiler itself",
       fmt::format("That is an estimate, from {} at {} each; the job is about that much faster unprofiled.",
                   counted(calls_, "traced call"), format_time(cost_of_call))});
}

HostDelays HostDelayFinder::find(const std::vector<std::string>& names) && {
  note_gaps(names);
  note_copies();
  note_overhead();
  return std::move(delays_);
}

}  // namespace gpu_profile
