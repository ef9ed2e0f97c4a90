#include "core/analysis/replay/events.hpp"

#include "core/analysis/host/delays.hpp"
#include "core/base/near_order.hpp"
#include "core/base/text.hpp"
#include "core/vendor/traced_calls.hpp"

namespace gpu_profile::replay {
namespace {

// Two readings of a recording give an event's time to within this.
constexpr Time difference_of_readings = 1us;
// What a copy from pinned memory takes beyond its bytes.
constexpr Time latency_of_copy = 2us;

Call::Role role_of_call(const std::string& name) {
  using enum Call::Role;
  if (is_allocator_call(name)) return has_any(name, {"Free", "Unmap"}) ? frees : allocates;
  if (!name.ends_with("Synchronize")) return other;
  return has_any(name, {"Event"})    ? waits_for_event
         : has_any(name, {"Stream"}) ? waits_for_stream
                                     : waits_for_device;
}

// In bytes a second. Each generation of PCIe doubles it, and a link that is not known is taken for 16 lanes
// of the fourth.
double rate_of_pinned_copies(const ProcessInfo& process, uint32_t device) {
  constexpr double rate_of_usual_lane = 1.6e9;
  constexpr uint32_t usual_generation = 4, usual_lanes = 16;
  for (const GpuInfo& gpu : process.gpus) {
    if (const GpuLimits& link = gpu.limits;
        gpu.ordinal == device && link.pcie_generation * link.pcie_width > 0)
      return rate_of_usual_lane * link.pcie_width * std::exp2(link.pcie_generation) /
             std::exp2(usual_generation);
  }
  return rate_of_usual_lane * usual_lanes;
}

Interval span_of(const Stretch& stretch) {
  return {stretch[0].span.start, stretch.back().span.end};
}

}  // namespace

EventGatherer::EventGatherer(const RankInput& rank)
    : rank_(rank),
      events_(rank.program.replay.sample.stretches.size()),
      join_(rank.tree.waiter, rank.process, rank.grid.steady) {
  const std::vector<Collective>& all = rank.collectives.all;
  for (Index index = 0; index < size_of(all); ++index) {
    if (all[index].work != no_index) kernels_.push_back(index);
  }
  sort_nearly_sorted(kernels_, [&](Index a, Index b) { return all[a].span.start < all[b].span.start; });
}

Work EventGatherer::work_of(const Timeline& piece, const GpuWork& work) const {
  Work made{work.span,
            {piece.launch_time(work), no_index},
            rank_.tree.node_at(rank_.tree.range_of(work)),
            no_index,
            work.stream,
            work.device,
            work.kind};
  if (work.launch != no_index) made.launch.second = piece.calls[work.launch].thread;
  const WorkConfig& config = piece.configs[work.config];
  if (work.kind == WorkKind::copy &&
      (config.from == recording::Memory::pageable || config.to == recording::Memory::pageable)) {
    const Time pinned = latency_of_copy + scaled(1s, static_cast<double>(config.bytes) /
                                                         rate_of_pinned_copies(rank_.process, work.device));
    made.if_mended = static_cast<float>(std::min(ratio(pinned, work.span.length()), 1.0));
    made.is_to_gpu = config.from == recording::Memory::pageable;
  }
  if (work.kind != WorkKind::communication) return made;
  const std::vector<Collective>& all = rank_.collectives.all;
  auto next = std::partition_point(kernels_.begin(), kernels_.end(), [&](Index one) {
    return all[one].span.start < work.span.start - difference_of_readings;
  });
  for (Time nearest = difference_of_readings;
       next != kernels_.end() && all[*next].span.start <= work.span.start + difference_of_readings; ++next) {
    const GpuWork& outlined = rank_.timeline.work[all[*next].work];
    const Time distance = std::chrono::abs(outlined.span.start - work.span.start);
    if (outlined.stream == work.stream && outlined.device == work.device && distance <= nearest)
      std::tie(nearest, made.collective) = std::tie(distance, *next);
  }
  return made;
}

void EventGatherer::add(const Timeline& piece, const Speedups& speedups) {
  const std::vector<Stretch>& stretches = rank_.program.replay.sample.stretches;
  if (first_open_ == stretches.size() || piece.share.end < stretches[first_open_][0].span.start) return;
  join_.read(piece);
  for (size_t name = roles_.size(); name < piece.names.size(); ++name)
    roles_.push_back(role_of_call(piece.names[name]));
  auto first = piece.work.begin();
  for (size_t index = first_open_; index < stretches.size(); ++index) {
    const Interval span = span_of(stretches[index]);
    if (piece.share.end < span.start) break;
    first = std::find_if(first, piece.work.end(),
                         [&](const GpuWork& work) { return work.span.end > span.start; });
    auto end = std::partition_point(first, piece.work.end(),
                                    [&](const GpuWork& work) { return work.span.start < span.end; });
    const bool is_complete = end != piece.work.end();
    if (is_complete) std::tie(first_open_, end) = std::pair(index + 1, end + 1);

    Events& events = events_[index];
    const auto calls_before = [&](Time time) {
      return static_cast<Index>(
          partition_point_near(piece.calls, 0, [&](const Slice& call) { return call.span.start < time; }));
    };
    // Tracing may go on for seconds after the window, whose work is gone but whose calls are not.
    const Time calls_end = std::min(piece.share.end, std::max(span.end, piece.window.end));
    Index first_call = calls_before(span.start), end_call = is_complete ? 0 : calls_before(calls_end);
    const size_t known_calls = events.calls.size();
    const std::span<const GpuWork> taken(first == piece.work.begin() ? first : first - 1, end);
    for (const GpuWork& work : taken) {
      Work& made = events.work.emplace_back(work_of(piece, work));
      if (!speedups.empty() && work.kind == WorkKind::compute) {
        const Speedup& speedup = speedups[static_cast<size_t>(&work - piece.work.data())];
        std::tie(made.fault, made.if_mended) = std::tie(speedup.fault, speedup.left);
      }
      if (work.launch == no_index) continue;
      first_call = std::min(first_call, work.launch);
      end_call = std::max(end_call, work.launch + 1);
    }
    if (first_call >= end_call) continue;
    add_calls(piece, first_call, end_call, events);
    for (const GpuWork& work : taken) {
      const std::optional<Interval> waited = wait_for_copy(piece, work);
      const size_t place = known_calls + work.launch - first_call;
      // A copy from pageable memory returns only when most of it is done.
      if (waited
              ? waited->end == events.calls[place].span.end
              : work.launch != no_index && piece.configs[work.config].from == recording::Memory::pageable &&
                    events.calls[place].span.end > work.span.start) {
        events.calls[place].role = Call::Role::copies_and_waits;
      } else if (waited && place + 1 < events.calls.size()) {
        events.calls[place + 1].role = Call::Role::waits_for_copy;
        if (events.calls[place].span.end > work.span.start)
          events.calls[place].role = Call::Role::copies_and_waits;
      }
    }
    if (join_.has_samples()) add_samples(piece, first_call, end_call, events);
  }
}

void EventGatherer::add_calls(const Timeline& piece, Index first, Index end, Events& events) {
  for (const Slice& call : std::span(piece.calls).subspan(first, end - first))
    events.calls.push_back({call.span, call.thread, call.name, no_index, roles_[call.name]});
}

void EventGatherer::add_samples(const Timeline& piece, Index first, Index end, Events& events) {
  Time busy_until = first == 0 ? piece.share.start : piece.calls[first - 1].span.end;
  for (const Slice& call : std::span(piece.calls).subspan(first, end - first)) {
    const Interval between{std::exchange(busy_until, std::max(busy_until, call.span.end)), call.span.start};
    if (between.start == -never || between.length() < long_gap) continue;
    for (const Charge& charge : join_.charges_in({between.within(piece.share), call})) {
      const LineTime& line = join_.catalogue()[charge.line].line;
      events.samples.push_back({charge.at, charge.weight, line.activity, line.own_key});
    }
  }
}

Events EventGatherer::take(size_t stretch) {
  Events events = std::move(events_[stretch]);
  if (events.work.empty()) return events;
  const Interval span = span_of(rank_.program.replay.sample.stretches[stretch])
                            .joined_with(events.calls.empty() ? events.work[0].span
                                                              : Interval{events.calls[0].span.start,
                                                                         events.calls.back().span.start});
  for (Index index = 0; const Collective& one : rank_.collectives.all) {
    if (one.range < rank_.timeline.ranges.size() && one.span.end > span.start && one.span.start < span.end)
      events.calls.push_back({one.span, rank_.timeline.ranges[one.range].thread, 0, index, Call::Role::mpi});
    ++index;
  }
  // Neighbouring pieces have some calls in common, and only the one that has a copy knows that its call
  // waits.
  std::stable_sort(events.calls.begin(), events.calls.end(), [](const Call& a, const Call& b) {
    const auto is_vague = [](const Call& call) {
      return call.role == Call::Role::other || call.role == Call::Role::waits_for_stream;
    };
    return std::pair(a.key(), is_vague(a)) < std::pair(b.key(), is_vague(b));
  });
  events.calls.erase(
      std::unique(events.calls.begin(), events.calls.end(),
                  [](const Call& a, const Call& b) { return a.key() == b.key() && a.span == b.span; }),
      events.calls.end());
  std::stable_sort(events.samples.begin(), events.samples.end(),
                   [](const SampledActivity& a, const SampledActivity& b) { return a.at < b.at; });
  return events;
}

}  // namespace gpu_profile::replay
