#include "core/analysis/host/delays.hpp"

#include "core/analysis/ranges/range_names.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

using recording::Memory;

// A longer gap is the host doing something else than launching.
constexpr Time long_gap = 1ms;
// Work starts within this time of its launch on a GPU that is free. Any later is not the host's doing.
constexpr Time longest_launch_latency = 100us;
// Measured on an H200: what tracing adds to a range.
constexpr Time cost_of_range = 80ns;
// The root gets each rank's idle time for only this many ranges, which bounds what a large job sends.
constexpr size_t most_idle_ranges = 32;
// A smaller copy is of a scalar or of a kernel's arguments, and no batch.
constexpr uint64_t least_bytes_of_input = 4096;
// Waits for requests differ in length: their standard deviation is more than this part of their mean.
constexpr double least_spread_of_waiting = 0.5;
// A range that is called once and has this many long gaps is the server's loop.
constexpr uint64_t least_gaps_in_loop = 3;

// How long the host waited for a copy, as it does in .item(). Nothing if it went on at once.
std::optional<Time> wait_for_copy(const Timeline& piece, const GpuWork& copy) {
  if (copy.kind != WorkKind::copy || copy.launch == no_index) return std::nullopt;
  const WorkConfig& config = piece.configs[copy.config];
  if (!config.touches_host()) return std::nullopt;
  const Slice& call = piece.calls[copy.launch];
  if (const Index next = copy.launch + 1; next < size_of(piece.calls) &&
                                          piece.calls[next].thread == call.thread &&
                                          piece.names[piece.calls[next].name].ends_with("StreamSynchronize"))
    return call.span.length() + piece.calls[next].span.length();
  const bool blocks = config.to == Memory::pageable || !has_any(piece.names[call.name], {"Async"});
  return blocks ? std::optional(call.span.length()) : std::nullopt;
}

// The gap, or a part of it of that length.
Tally part_of(Tally gap, Time length) {
  if (length <= Time(0)) return {};
  for (Time* time :
       {&gap.total, &gap.longest, &gap.to_gpu, &gap.from_gpu, &gap.before_graph, &gap.beyond_launch})
    *time = std::min(*time, length);
  gap.squares = static_cast<double>(length.count()) * static_cast<double>(length.count());
  return gap;
}

Index largest_node(const std::vector<Tally>& tallies) {
  const auto less = [](const Tally& a, const Tally& b) { return a.total < b.total; };
  return static_cast<Index>(std::max_element(tallies.begin(), tallies.end(), less) - tallies.begin());
}

}  // namespace

Tally& Tally::operator+=(const Tally& added) {
  return *this = {total + added.total,
                  count + added.count,
                  std::max(longest, added.longest),
                  squares + added.squares,
                  to_gpu + added.to_gpu,
                  from_gpu + added.from_gpu,
                  before_graph + added.before_graph,
                  beyond_launch + added.beyond_launch,
                  bytes + added.bytes,
                  copies_from_gpu + added.copies_from_gpu};
}

std::string Tally::clue() const {
  if (to_gpu * 2 > total) return " Most of that time ends with a copy of data to the GPU.";
  return from_gpu * 2 > total ? " Most of that time follows a copy from the GPU." : "";
}

HostDelayFinder::HostDelayFinder(const Timeline& outline, const RangeTree& tree, const Program& program,
                                 bool is_our_recording)
    : tree_(tree),
      program_(program),
      is_our_recording_(is_our_recording),
      compared_(
          without(without(IntervalSet({program.grid.compared()}), program.grid.slow), program.grid.between)),
      ordinary_(without(without(program.grid.steady, program.grid.slow), program.grid.between)),
      calls_of_node_(tree.nodes.size()) {
  for (size_t range = 0; range < outline.ranges.size(); ++range) {
    delays_.ranges += program.grid.steady.holds(outline.ranges[range].span.start) ? 1 : 0;
    if (tree.node_of[range] != no_index) ++calls_of_node_[tree.node_of[range]];
  }
}

void HostDelayFinder::add(const Timeline& piece, const Partition& partition) {
  auto next = piece.work.begin();
  // The partition begins with the first work, and a step may begin before that.
  if (next != piece.work.end() && std::exchange(is_first_work_, false) && program_.steps &&
      next->launch != no_index) {
    const std::vector<Time>& edges = program_.grid.edges;
    const auto edge = std::upper_bound(edges.begin(), edges.end(), next->span.start);
    if (edge != edges.begin()) add_gap(piece, {edge[-1], next->span.start}, *next);
  }
  for (const Interval& idle : partition.idle.parts()) {
    for (; next != piece.work.end() && next->span.start < idle.end; ++next) add_work(piece, partition, *next);
    if (next != piece.work.end() && next->launch != no_index) add_gap(piece, idle, *next);
  }
  for (; next != piece.work.end(); ++next) add_work(piece, partition, *next);

  const auto calls_before = [&](Time time) {
    return partition_point_near(piece.calls, 0, [&](const Slice& call) { return call.span.start < time; });
  };
  const auto calls_in = [&](const IntervalSet& time) {
    const IntervalSet own = both(time, IntervalSet({piece.share.within(piece.window)}));
    size_t calls = 0;
    for (const Interval& part : own.parts()) calls += calls_before(part.end) - calls_before(part.start);
    return calls;
  };
  steady_time_ +=
      program_.grid.steady.length_within(partition.span) - program_.grid.slow.length_within(partition.span);
  calls_ += calls_in(program_.grid.steady);
  ordinary_calls_ += calls_in(ordinary_);
}

// A gap whose next work had been launched before it began is not the host's doing.
void HostDelayFinder::add_gap(const Timeline& piece, Interval gap, const GpuWork& next) {
  const Slice& call = piece.calls[next.launch];
  const Time launched =
      call.span.end <= gap.start ? gap.start : std::min(gap.end, call.span.end + longest_launch_latency);
  if (gap.end - launched >= longest_launch_latency)
    delays_.idle_after_launch += compared_.length_within({launched, gap.end});
  gap.end = launched;
  if (gap.length() == Time(0)) return;
  const WorkConfig& config = piece.configs[next.config];
  const auto whole_if = [&](bool applies) { return applies ? gap.length() : Time(0); };
  const Tally whole{.total = gap.length(),
                    .count = 1,
                    .longest = gap.length(),
                    .to_gpu = whole_if(next.kind == WorkKind::copy && is_host_memory(config.from) &&
                                       config.bytes >= least_bytes_of_input),
                    .from_gpu = whole_if(follows_fetch_),
                    .before_graph = whole_if(piece.names[call.name].ends_with("GraphLaunch")),
                    .beyond_launch = whole_if(gap.length() > longest_launch)};
  const Index node = add_idle(gap, call, whole);
  const Time length = ordinary_.length_within(gap);
  if (gap.length() >= long_gap) {
    long_gaps_[node] += part_of(whole, length);
    head_start_ = Time(0);
    return;
  }
  // Without the copy there would be no gap beside it, and the host would be ahead by the time that it waited.
  const bool ends_in_wait = wait_for_copy(piece, next).has_value();
  const Time after_wait = follows_wait_ || ends_in_wait ? length : std::min(length, head_start_);
  head_start_ -= std::min(head_start_, gap.length());
  synchronising_[ends_in_wait ? tree_.node_at(tree_.range_of(next)) : waited_in_].total += after_wait;
  short_gaps_[node] += part_of(whole, length - after_wait);
}

// Returns the node in which the host spent the most of the gap.
Index HostDelayFinder::add_idle(Interval gap, const Slice& call, const Tally& whole) {
  parts_.clear();
  tree_.innermost[tree_.waiter[call.thread]].for_each_within(
      gap, [&](Index range, Time time) { parts_.emplace_back(tree_.node_at(range), time); });
  if (parts_.size() > 1) std::sort(parts_.begin(), parts_.end());
  const Time compared = compared_.length_within(gap), slow = program_.grid.slow.length_within(gap);
  const bool is_pause = !program_.steps && gap.length() >= long_gap &&
                        2 * program_.grid.between.length_within(gap) > gap.length();
  std::pair<Index, Time> largest{0, -1ns};
  for (auto part = parts_.begin(); part != parts_.end();) {
    const Index node = part->first;
    Time total{0};
    for (; part != parts_.end() && part->first == node; ++part) total += part->second;
    const auto share_of = [&](Time counted) {
      return part_of(whole, counted == gap.length() ? total : scaled(total, ratio(counted, gap.length())));
    };
    if (compared > Time(0)) idle_[node] += share_of(compared);
    if (slow > Time(0)) slow_[node] += share_of(slow);
    if (is_pause && total >= long_gap) in_pauses_[node] += part_of(whole, total);
    if (total > largest.second) largest = {node, total};
  }
  return largest.first;
}

void HostDelayFinder::add_work(const Timeline& piece, const Partition& partition, const GpuWork& work) {
  follows_fetch_ = follows_wait_ = false;
  if (work.kind != WorkKind::copy) return;
  const WorkConfig& config = piece.configs[work.config];
  const Index node = tree_.node_at(tree_.range_of(work));
  const std::optional<Time> waited = wait_for_copy(piece, work);
  follows_fetch_ = is_host_memory(config.to);
  if (waited) {
    head_start_ = std::max(head_start_, *waited);
    waited_in_ = node;
    follows_wait_ = true;
  }
  const uint64_t fetched = follows_fetch_ ? config.bytes : 0;
  if (program_.grid.slow.holds(work.span.start)) delays_.fetched_in_slow_steps += fetched;
  if (!ordinary_.holds(work.span.start)) return;
  delays_.fetched_bytes += fetched;
  const uint64_t fetches = follows_fetch_ ? 1 : 0;
  if (waited) synchronising_[node] += {.count = 1, .copies_from_gpu = fetches};
  if (config.from != Memory::pageable && config.to != Memory::pageable) return;
  // Copies on two streams may share their time.
  const Time alone = partition.copy.length_within(
      work.span.within({std::exchange(pageable_until_, std::max(pageable_until_, work.span.end)), never}));
  pageable_[node] +=
      {.total = alone, .count = 1, .from_gpu = follows_fetch_ ? alone : Time(0), .bytes = config.bytes};
}

// With no steps, a long gap may be a server's waiting for requests. It is a fault only in a range that says
// that it prepares data, or that is about something else than waiting and takes about as long each time.
bool HostDelayFinder::may_be_waiting(Index node, const Tally& gaps) const {
  const std::string name = lower_case(tree_.nodes[node].name);
  if (node == RangeTree::outside || sounds_like_waiting(name)) return true;
  if (has_any(name, {"load", "preprocess", "tokeniz", "tokenis"})) return false;
  const double mean = static_cast<double>(gaps.total.count()) / static_cast<double>(gaps.count);
  const double variance = gaps.squares / static_cast<double>(gaps.count) - mean * mean;
  return variance > std::pow(least_spread_of_waiting * mean, 2) ||
         (calls_of_node_[node] == 1 && gaps.count >= least_gaps_in_loop);
}

HostDelay HostDelayFinder::delay_of(HostDelay::Kind kind, const Tallies& tallies) const {
  HostDelay delay{kind, tree_.path_of(largest_node(tallies)), {}};
  for (const Tally& tally : tallies) delay.tally += tally;
  return delay;
}

// It slows the job only as far as the GPU waits for the host, and is then a part of the short gaps.
Tally HostDelayFinder::take_overhead(Tally& launches, Tally& copies) {
  if (!is_our_recording_) return {};
  delays_.overhead = static_cast<int64_t>(calls_) * cost_of_traced_call +
                     static_cast<int64_t>(delays_.ranges) * cost_of_range;
  const Time gaps = launches.total + copies.total;
  if (gaps == Time(0) || calls_ == 0) return {};
  const Time cost = std::min(
      scaled(delays_.overhead, static_cast<double>(ordinary_calls_) / static_cast<double>(calls_)), gaps);
  if (!reaches(cost, least_overhead, steady_time_)) return {};
  const Time of_launches = scaled(cost, ratio(launches.total, gaps));
  launches.total -= of_launches;
  copies.total -= cost - of_launches;
  return {.total = cost, .count = ordinary_calls_};
}

void HostDelayFinder::note_long_gaps() {
  Tallies scattered(long_gaps_.size());
  for (Index node = 0; node < size_of(long_gaps_); ++node) {
    // Nothing waits for a request between two tokens of one answer.
    Tally gaps = program_.generates_text() ? Tally() : long_gaps_[node];
    gaps += in_pauses_[node];
    if (!program_.steps && gaps.count > 0 && may_be_waiting(node, gaps)) gaps = {};
    if (program_.generates_text()) gaps += long_gaps_[node];
    if (gaps.count > 0 && reaches(gaps.total, least_idle_in_range, steady_time_)) {
      delays_.found.push_back({HostDelay::Kind::idle_gap, tree_.path_of(node), gaps});
    } else {
      scattered[node] = gaps;
    }
  }
  delays_.found.push_back(delay_of(HostDelay::Kind::scattered_gaps, scattered));
}

HostDelays HostDelayFinder::find() && {
  for (Index node = 0; node < size_of(idle_); ++node) {
    if (idle_[node].count + slow_[node].count > 0)
      delays_.idle.push_back({tree_.path_of(node), idle_[node], slow_[node]});
  }
  std::stable_sort(delays_.idle.begin(), delays_.idle.end(), [](const IdleTime& a, const IdleTime& b) {
    return a.gaps.total + a.in_slow_steps.total > b.gaps.total + b.in_slow_steps.total;
  });
  delays_.idle.resize(std::min(delays_.idle.size(), most_idle_ranges));
  note_long_gaps();
  HostDelay launches = delay_of(HostDelay::Kind::launch_bound, short_gaps_);
  HostDelay copies = delay_of(HostDelay::Kind::synchronising_copies, synchronising_);
  const HostDelay overhead{
      HostDelay::Kind::profiler_overhead, {}, take_overhead(launches.tally, copies.tally)};
  delays_.found.insert(delays_.found.end(),
                       {launches, copies, overhead, delay_of(HostDelay::Kind::pageable_copies, pageable_)});
  std::erase_if(delays_.found, [](const HostDelay& delay) { return delay.tally.total <= Time(0); });
  return std::move(delays_);
}

}  // namespace gpu_profile
