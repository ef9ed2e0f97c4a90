#include "core/analysis/windows/windows.hpp"

#include "core/analysis/steps/steps.hpp"
#include "core/session/control_block.hpp"

namespace gpu_profile {
namespace {

using recording::StopCause;

WindowPlan replayed_plan(const Inventory& inventory, const Settings& settings, Time job_end) {
  WindowPlan plan(settings);
  for (const auto& [index, window] : inventory.windows) plan.adopt(window);
  std::multimap<Time, Fields> messages;
  for (const ProcessInfo& process : inventory.processes) {
    for (const auto& [window, at] : process.trigger.starts)
      messages.emplace(at, window_message(collector_message::open, window, at));
    for (const auto& [window, at] : process.trigger.stops)
      messages.emplace(at, window_message(collector_message::close, window, at, StopCause::program));
    for (const auto& [window, at] : process.full_at)
      messages.emplace(at, window_message(collector_message::close, window, at, StopCause::max_size));
  }
  for (const auto& [at, message] : messages) {
    plan.advance(at);
    apply_window_message(message, Time(0), plan);
  }
  plan.advance(job_end);
  return plan;
}

// The job's last event up to `end`, or earlier by the moments that killed ranks have lost of it.
Time last_whole_work(const Inventory& inventory, Time end) {
  // A killed rank that lacks more than this had stopped earlier, and does not move the end for the others.
  constexpr Time most_lost = 1s;
  Time last_event = -never;
  for (const ProcessInfo& process : inventory.processes)
    last_event = std::max(last_event, std::min(process.last_event, end));
  Time whole = last_event;
  for (const ProcessInfo& process : inventory.processes) {
    if (!process.ended && process.whole_until > last_event - most_lost)
      whole = std::min(whole, process.whole_until);
  }
  return whole;
}

// From when on every rank that was still at work near `end` has its events.
Time kept_from(const Inventory& inventory, Time keep, Time end) {
  const Time last_work = last_whole_work(inventory, end);
  Time from = -never;
  for (const ProcessInfo& process : inventory.processes) {
    if (process.last_event > last_work - keep) from = std::max(from, process.kept_from);
  }
  return std::max(from, last_work - keep);
}

// The stretches of the host's time between one step's last launch and the next one's first.
std::vector<Interval> pauses_between_steps(const Timeline& timeline, const std::optional<std::string>& glob) {
  const RangeTree tree = build_range_tree(timeline);
  const std::optional<Steps> steps = find_steps(timeline, tree, glob);
  // A collective need not come last in its step.
  if (!steps || steps->evidence == StepEvidence::collectives) return {};
  if (!steps->pauses.empty()) return steps->pauses;
  const std::vector<Time> edges = steps->edges();
  std::vector<Interval> pauses(edges.size(), {-never, never});
  for (const GpuWork& work : timeline.work) {
    if (work.kind != WorkKind::compute) continue;
    const auto next =
        static_cast<size_t>(std::lower_bound(edges.begin(), edges.end(), work.span.end) - edges.begin());
    const Time launched = timeline.launch_time(work);
    if (next < pauses.size()) pauses[next].start = std::max(pauses[next].start, launched + 1ns);
    if (next > 0) pauses[next - 1].end = std::min(pauses[next - 1].end, launched);
  }
  return pauses;
}

Time nearest_boundary(const std::vector<Interval>& pauses, Time instant) {
  Time best = instant + trigger_margin;
  for (const Interval& pause : pauses) {
    const Time within = std::max(pause.start, std::min(instant, pause.end));
    if (std::chrono::abs(within - instant) < std::chrono::abs(best - instant)) best = within;
  }
  return best == instant + trigger_margin ? instant : best;
}

}  // namespace

std::vector<Window> settle_windows(const Inventory& inventory) {
  const Settings settings = settings_of(inventory);
  Time job_start{0};
  Time job_end{0};
  for (const HostInfo& host : inventory.hosts) job_end = std::max(job_end, host.last_seen);
  for (const ProcessInfo& process : inventory.processes) {
    job_start = std::min(job_start, process.alive.start);
    job_end = std::max(job_end, process.alive.end);
  }
  const WindowPlan plan = replayed_plan(inventory, settings, job_end);
  std::vector<Window> windows;
  for (Window window : plan.windows()) {
    if (window.span.start > job_end ||
        (window.span.start == window.span.end && window.cause != StopCause::program &&
         window.cause != StopCause::max_size))
      continue;
    if (job_end < window.span.end) window = {window.index, {window.span.start, job_end}, StopCause::exit};
    // On wall clocks a rank may seem to start before the launch; none of it is to be cut off for that.
    if (window.index == 1 && settings.start.is_launch()) window.span.start = job_start;
    if (settings.keep)
      window.span.start = std::max(window.span.start, kept_from(inventory, *settings.keep, window.span.end));
    if (window.span.start <= window.span.end) windows.push_back(window);
  }
  return windows;
}

void WindowCut::trim_work(Timeline& timeline) const {
  Interval& whole = timeline.whole_launches;
  const auto is_cut_off = [&](const GpuWork& work) {
    const Time launched = timeline.launch_time(work);
    if ((starts_by_launch ? launched : work.span.start) < edges.start)
      whole.start = std::max(whole.start, launched + 1ns);
    if (ends_by_launch ? launched >= edges.end : work.span.end > edges.end)
      whole.end = std::min(whole.end, launched);
    return (starts_by_launch ? launched : work.span.end) < edges.start ||
           (ends_by_launch ? launched >= edges.end : work.span.start > edges.end);
  };
  const bool by_launch = starts_by_launch || ends_by_launch;
  // Nearly all work lies well inside.
  std::erase_if(timeline.work, [&is_cut_off, by_launch, inside = edges](const GpuWork& work) {
    return (by_launch || work.span.start < inside.start || work.span.end > inside.end) && is_cut_off(work);
  });
}

void WindowCut::trim_slices(Timeline& timeline) const {
  timeline.for_each_list([&](SliceList list, std::vector<Slice>& slices) {
    if (list == SliceList::calls) return;
    std::erase_if(slices, [&](const Slice& slice) {
      return slice.span.end <= host_span.start || slice.span.start >= host_span.end;
    });
  });
}

Interval inside_of_window(const ProcessInfo& process, const Window& window, const Settings& settings) {
  const auto own_edge = [&](const std::map<uint32_t, Time>& triggers, Time common) {
    return triggers.contains(window.index) ? triggers.at(window.index) : common;
  };
  Interval inside = window.span;
  if (settings.start.by_program())
    inside.start = std::max(inside.start, own_edge(process.trigger.starts, inside.start + trigger_margin));
  if (window.cause == StopCause::program)
    inside.end = own_edge(process.trigger.stops, inside.end - trigger_margin);
  return inside;
}

WindowCut cut_to_window(Timeline& timeline, const ProcessInfo& process, const Window& window,
                        const Settings& settings) {
  std::optional<std::vector<Interval>> pauses;
  const auto own_edge = [&](const std::map<uint32_t, Time>& triggers, Time common) {
    if (const auto own = triggers.find(window.index); own != triggers.end()) return own->second;
    if (!pauses) pauses = pauses_between_steps(timeline, settings.step);
    return nearest_boundary(*pauses, common);
  };
  const bool start_is_kept = !settings.keep || window.span.length() < *settings.keep;
  const bool starts_by_launch = settings.start.by_program() && start_is_kept;
  const bool ends_by_launch = window.cause == StopCause::program;
  const Interval cut{
      starts_by_launch ? own_edge(process.trigger.starts, window.span.start) : window.span.start,
      ends_by_launch ? own_edge(process.trigger.stops, window.span.end) : window.span.end};

  WindowCut made{cut, starts_by_launch, ends_by_launch, cut};
  made.trim_work(timeline);
  timeline.window = cut;
  for (const GpuWork& work : timeline.work) {
    made.host_span.start = std::min(made.host_span.start, timeline.launch_time(work));
    if (ends_by_launch) timeline.window.end = std::max(timeline.window.end, work.span.end);
  }
  made.trim_slices(timeline);
  std::erase_if(timeline.never_started, [&](const AbandonedWork& work) {
    return work.flushed < cut.start || work.flushed > cut.end + (ends_by_launch ? trigger_margin : Time(0));
  });
  return made;
}

}  // namespace gpu_profile
