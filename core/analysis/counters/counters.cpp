#include "core/analysis/counters/counters.hpp"

#include "core/base/statistics.hpp"
#include "core/recording/counters.hpp"

namespace gpu_profile {
namespace {

using recording::CounterKind;

// The samples at the edges of some work always hold a little of its neighbours. Its values count as shared if
// less than this is its own, or if NVML saw a second process on the GPU for over a tenth of the time.
constexpr Percent least_own_work{90};
constexpr double most_processes = 1.1;

void add_value(std::vector<CounterValue>& values, const CounterValue& added) {
  const auto same = std::find_if(values.begin(), values.end(),
                                 [&](const CounterValue& value) { return value.name == added.name; });
  if (same == values.end()) return values.push_back(added);
  same->total += added.total;
  same->sampled += added.sampled;
}

}  // namespace

const CounterValue* CounterValues::find(std::string_view name) const {
  for (const std::vector<CounterValue>* list : {&values, &clocks}) {
    if (const auto found = std::ranges::find(*list, name, &CounterValue::name); found != list->end())
      return &*found;
  }
  return nullptr;
}

double CounterValues::for_one_call(const CounterValue& value) const {
  return value.adds_up && calls > 0 ? value.total / (calls * ratio(value.sampled, gpu)) : value.value();
}

bool CounterValues::is_shared() const {
  const CounterValue* processes = find(recording::gauge::processes);
  return sampled > Time(0) && (!reaches(own, least_own_work, sampled) ||
                               (processes != nullptr && processes->value() > most_processes));
}

void CounterValues::set_calls(double count, std::optional<Time> period) {
  calls = count;
  periods = scaled(period.value_or(Time(0)), count);
}

CounterValues& CounterValues::operator+=(const CounterValues& added) {
  for (const CounterValue& value : added.values) add_value(values, value);
  calls += added.calls;
  gpu += added.gpu;
  sampled += added.sampled;
  own += added.own;
  periods += added.periods;
  return *this;
}

CounterIntegrator::CounterIntegrator(const Timeline& timeline) : timeline_(timeline) {
  for (const CounterTrack& track : timeline.counters) {
    std::vector<Group>& groups = groups_[track.device];
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const Group& one) { return one.tracks[0]->spans == track.spans; });
    if (group == groups.end()) group = groups.insert(group, Group());
    group->tracks.push_back(&track);
    if (period_ || !recording::is_hardware_metric(track.name)) continue;
    std::vector<Time> lengths;
    for (const Interval& span : track.spans) lengths.push_back(span.length());
    period_ = median(std::move(lengths));
  }
  for (auto& [device, groups] : groups_) {
    std::vector<Interval> spans;
    for (const GpuWork& work : timeline.work) {
      if (work.device == device) spans.push_back(work.span);
    }
    for (Group& group : groups) {
      group.busy.resize(group.tracks[0]->spans.size());
      group.worked.resize(group.busy.size());
      for (const auto& [sample, busy, worked] : touched(group.tracks[0]->spans, spans)) {
        group.busy[sample] = busy;
        group.worked[sample] = worked;
      }
    }
  }
}

std::vector<CounterIntegrator::Touch> CounterIntegrator::touched(const std::vector<Interval>& samples,
                                                                 const std::vector<Interval>& spans) {
  std::vector<Touch> touches;
  Time covered = -never;
  for (const Interval& span : spans) {
    auto sample = std::partition_point(samples.begin(), samples.end(),
                                       [&](const Interval& one) { return one.end <= span.start; });
    for (; sample != samples.end() && sample->start < span.end; ++sample) {
      const auto index = static_cast<size_t>(sample - samples.begin());
      auto touch = std::partition_point(touches.begin(), touches.end(),
                                        [&](const Touch& one) { return one.sample < index; });
      if (touch == touches.end() || touch->sample != index) touch = touches.insert(touch, {index, {}, {}});
      const Interval part = span.within(*sample);
      touch->worked += part.length();
      touch->busy += part.within({covered, never}).length();
    }
    covered = std::max(covered, span.end);
  }
  std::erase_if(touches, [](const Touch& touch) { return touch.busy == Time(0); });
  return touches;
}

void CounterIntegrator::integrate(const Group& group, const std::vector<Interval>& spans,
                                  CounterValues& sum) const {
  const std::vector<Interval>& samples = group.tracks[0]->spans;
  const std::vector<Touch> touches = touched(samples, spans);
  if (touches.empty()) return;
  for (const CounterTrack* track : group.tracks) {
    const bool follows_work = track->kind == CounterKind::amount || track->kind == CounterKind::activity;
    CounterValue value{track->name, track->unit,
                       track->kind == CounterKind::amount || track->kind == CounterKind::elapsed};
    for (const auto& [sample, busy, worked] : touches) {
      const Time length = samples[sample].length();
      double part = track->values[sample] * ratio(busy, follows_work ? group.busy[sample] : length);
      // The work of the next piece is in the sample too.
      if (follows_work) part *= ratio(samples[sample].within(timeline_.share).length(), length);
      if (!value.adds_up) part *= static_cast<double>(length.count());
      // Another process's work may be in the sample too.
      if (track->unit == "percent") part = std::min(part, 100.0 * static_cast<double>(busy.count()));
      value.total += part;
      value.sampled += busy;
    }
    add_value(sum.values, value);
  }
}

CounterValues CounterIntegrator::over(const std::vector<Index>& work, double calls, Interval bounds) const {
  CounterValues sum;
  sum.set_calls(calls, period_);
  std::map<uint16_t, std::vector<Interval>> by_device;
  for (const Index index : work) {
    const Interval part = timeline_.work[index].span.within(timeline_.window).within(bounds);
    if (part.length() > Time(0)) by_device[timeline_.work[index].device].push_back(part);
  }
  for (const auto& [device, spans] : by_device) {
    sum.gpu += IntervalSet(spans).length();
    const auto groups = groups_.find(device);
    if (groups == groups_.end()) continue;
    const Group* hardware = nullptr;
    for (const Group& group : groups->second) {
      integrate(group, spans, sum);
      if (hardware == nullptr && recording::is_hardware_metric(group.tracks[0]->name)) hardware = &group;
    }
    if (hardware == nullptr) continue;
    for (const auto& [sample, busy, worked] : touched(hardware->tracks[0]->spans, spans)) {
      sum.sampled += busy;
      sum.own += scaled(busy, ratio(worked, hardware->worked[sample]));
    }
  }
  return sum;
}

void add_between(const Timeline& piece, const CounterIntegrator& integrator, const std::vector<Time>& edges,
                 std::vector<CounterValues>& sums) {
  if (edges.empty()) return;
  sums.resize(edges.size() - 1);
  std::vector<std::vector<Index>> work(sums.size());
  for (Index index = 0; index < size_of(piece.work); ++index) {
    const Interval span = piece.work[index].span;
    auto part =
        static_cast<size_t>(std::upper_bound(edges.begin() + 1, edges.end(), span.start) - edges.begin()) - 1;
    for (; part < work.size() && edges[part] < span.end; ++part) work[part].push_back(index);
  }
  for (size_t part = 0; part < work.size(); ++part)
    sums[part] += integrator.over(work[part], 0, {edges[part], edges[part + 1]});
}

}  // namespace gpu_profile
