#include "core/analysis/steps/range_calls.hpp"

#include "core/analysis/steps/other_work.hpp"

namespace gpu_profile {
namespace {

// A range holds its whole step if no more than this much work, such as logging, is launched between its
// calls.
constexpr Percent most_work_between_steps{25};
// What is launched between two calls is other work if it exceeds the usual by this much of a step's launches,
// and by two, and lasts this much of a step, as one forward pass does.
constexpr Percent least_other_work_between_calls{25};
constexpr size_t least_other_launches = 2;
// A call with this much of the usual launches may hold other work.
constexpr Percent launches_with_other_work{125};

// For each of the instants: the last end of the work that was launched before it.
std::vector<Time> work_ends(const Timeline& timeline, const std::vector<Time>& instants) {
  std::vector<Time> ends(instants.size() + 1, -never);
  for (size_t next = 0; const GpuWork& work : timeline.work) {
    next = partition_point_near(instants, next,
                                [launched = timeline.launch_time(work)](Time at) { return at <= launched; });
    // A checkpoint's copies are a part of the step that they hold up, and no other work.
    if (work.kind != WorkKind::copy || next % 2 == 1) ends[next] = std::max(ends[next], work.span.end);
  }
  for (size_t at = 1; at < ends.size(); ++at) ends[at] = std::max(ends[at], ends[at - 1]);
  return ends;
}

// The time of the kernels that were launched before each of the instants, and since the one before it.
std::vector<Time> kernel_times(const Timeline& timeline, const std::vector<Time>& instants) {
  std::vector<Time> sums(instants.size() + 1);
  for (size_t next = 0; const GpuWork& work : timeline.work) {
    next = partition_point_near(instants, next,
                                [launched = timeline.launch_time(work)](Time at) { return at <= launched; });
    sums[next] += work.kind == WorkKind::compute ? work.span.length() : Time(0);
  }
  return sums;
}

void for_each_kernel(const Timeline& timeline, const auto& visit) {
  OccurrenceMaker maker;
  for (const GpuWork& work : timeline.work) {
    if (const auto kernel = maker.add(timeline, work)) visit(*kernel);
  }
}

void describe_work(const Timeline& timeline, Steps& steps) {
  if (const IntervalSet holes = steps.other_work(); !holes.parts().empty()) {
    std::vector<Occurrence> between;
    for_each_kernel(timeline, [&](const Occurrence& kernel) {
      if (holes.holds(kernel.span.start)) between.push_back(kernel);
    });
    give_stalls_to_steps(between, steps);
  }
  std::vector<std::optional<KernelRole>> roles(timeline.names.size());
  StepMeter meter(steps.all);
  for_each_kernel(timeline, [&](const Occurrence& kernel) {
    std::optional<KernelRole>& known = roles[kernel.name];
    const KernelRole role = known ? *known : known.emplace(role_of_kernel(timeline.names[kernel.name]));
    steps.trains |= role.updates_weights || role.is_backward;
    steps.picks_tokens |= role.picks_token;
    Step* step = meter.add(kernel);
    if (step != nullptr && role.updates_weights) step->updates_weights = true;
  });
  // An outline has the names and sizes of only a few kernels.
  if (timeline.outlined) {
    steps.picks_tokens = false;
    for (Step& step : steps.all) step = {step.span, step.longest_gap};
  }
  steps.trains |= has_any(lower_case(steps.range), {"train"});
}

}  // namespace

StepCalls::StepCalls(const Timeline& timeline, const std::vector<Slice>& calls) : timeline_(timeline) {
  add_successive(calls);
  for (size_t next = 0; const GpuWork& work : timeline.work) {
    const Time launched = timeline.launch_time(work);
    next = partition_point_near(calls_, next, [&](const Call& call) { return call.span.start <= launched; });
    if (next == 0) continue;
    Call& call = calls_[next - 1];
    (launched <= call.span.end ? call.inside : call.after) += timeline.configs[work.config].stands_for;
  }
  // PyTorch's profiler opens one more step after the last, and a loader's last turn only finds that it has
  // ended.
  const auto is_empty = [](const Call& call) { return call.inside + call.after == 0; };
  if (!std::all_of(calls_.begin(), calls_.end(), is_empty)) {
    while (is_empty(calls_.back())) calls_.pop_back();
    calls_.erase(calls_.begin(), std::find_if_not(calls_.begin(), calls_.end(), is_empty));
  }
  std::vector<size_t> inside, after;
  for (const Call& call : calls_) {
    if (is_empty(call)) continue;
    inside.push_back(call.inside);
    if (&call != &calls_.back()) after.push_back(call.after);
  }
  usual_inside_ = median(inside);
  usual_after_ = median(after);
  for (const Call& call : calls_)
    has_uneven_calls_ |= exceeds(call.inside, launches_with_other_work, usual_inside_);
}

// After a missed pop all later calls lie inside that one. A range that is nested in itself on purpose is so
// in each call, and ends.
void StepCalls::add_successive(const std::vector<Slice>& calls) {
  const auto holds_next = [&](size_t call) {
    return call + 1 < calls.size() && calls[call + 1].thread == calls[call].thread &&
           calls[call + 1].span.start < calls[call].span.end &&
           calls[call + 1].span.end <= calls[call].span.end;
  };
  size_t outermost = 0, holders = 0;
  Time end = -never;
  for (size_t call = 0; call < calls.size(); ++call) {
    if (calls[call].span.start < end) continue;
    end = calls[call].span.end;
    ++outermost;
    holders += holds_next(call) ? 1 : 0;
  }
  for (size_t call = 0; call < calls.size(); ++call) {
    Call next{calls[call].span, calls[call].ended};
    if (!calls_.empty() && next.span.start < calls_.back().span.end) continue;
    if (holds_next(call) &&
        (!next.ended || 2 * holders <= outermost || (outermost == 1 && calls.size() > 2))) {
      next = {{next.span.start, calls[call + 1].span.start}, true};
      was_left_open_ = true;
    }
    calls_.push_back(next);
  }
}

bool StepCalls::is_followed_by_other_work(const Call& call) const {
  return call.after >= usual_after_ + least_other_launches &&
         reaches(call.after - usual_after_, least_other_work_between_calls, usual_inside_ + usual_after_);
}

// For each call its start, and the end of its step's launches. A range that holds only a part of its step, as
// "forward" does, stands for all up to its next call.
std::vector<Time> StepCalls::launch_edges(bool holds_step) const {
  std::vector<Time> periods;
  for (size_t call = 1; call < calls_.size(); ++call)
    periods.push_back(calls_[call].span.start - calls_[call - 1].span.start);
  const Time usual = median(periods);
  std::vector<Time> edges;
  for (size_t call = 0; call < calls_.size(); ++call) {
    const Interval span = calls_[call].span;
    const Time whole = call < periods.size() ? periods[call] : usual;
    const Time period = is_followed_by_other_work(calls_[call]) ? std::min(whole, usual) : whole;
    edges.insert(edges.end(), {span.start, holds_step ? span.end : std::max(span.end, span.start + period)});
  }
  return edges;
}

std::optional<Steps> StepCalls::steps(StepEvidence evidence, const std::string& name) const {
  if (calls_.empty()) return std::nullopt;
  const bool holds_step = !exceeds(usual_after_, most_work_between_steps, usual_inside_);
  const std::vector<Time> launched = launch_edges(holds_step);
  const std::vector<Time> ends = work_ends(timeline_, launched);
  const std::vector<Time> times = kernel_times(timeline_, launched);
  std::vector<Time> own_times;
  for (size_t call = 0; call < calls_.size(); ++call) own_times.push_back(times[2 * call + 1]);
  const auto has_other_work_after = [&, usual = median(own_times)](size_t call) {
    return is_followed_by_other_work(calls_[call]) &&
           reaches(times[2 * call + 2], least_other_work_between_calls, usual);
  };
  // An outline knows when work ended only by the edges of ranges.
  const bool lacks_last = !holds_step && timeline_.outlined && timeline_.outlined->holds(launched.back());

  Steps steps{.evidence = evidence, .range = name, .was_left_open = was_left_open_};
  steps.is_partial = !holds_step;
  steps.may_hold_other_work = has_uneven_calls_;
  Time start = std::max(ends[0], calls_[0].span.start);
  for (size_t call = 0; call < calls_.size(); ++call) {
    const Call& own = calls_[call];
    if (!own.ended || own.span.end > timeline_.untimed_from || (lacks_last && &own == &calls_.back())) break;
    const Interval span{start, std::max(ends[2 * call + 1], own.span.end)};
    start = has_other_work_after(call) ? std::max(span.end, ends[2 * call + 2]) : span.end;
    if (span.within(timeline_.window) != span || span.length() == Time(0)) continue;
    steps.all.push_back({span});
    if (&own == &calls_.back() && start > span.end) steps.other_until = std::min(start, timeline_.window.end);
  }
  if (steps.all.empty()) return std::nullopt;
  for (size_t call = 0; call <= calls_.size(); ++call)
    steps.pauses.push_back(
        {launched[call == 0 ? 0 : 2 * call - 1], launched[std::min(2 * call, launched.size() - 1)]});
  describe_work(timeline_, steps);
  return steps;
}

}  // namespace gpu_profile
