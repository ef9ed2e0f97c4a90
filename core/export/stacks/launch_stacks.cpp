#include "core/export/stacks/launch_stacks.hpp"

namespace gpu_profile::exporting {
namespace {

// A framework takes about this long from a line of the program to its launch, and so does reading a stack.
constexpr Time time_to_launch = 100us;
// A thread that launches is sampled many times in this.
constexpr Time reach_of_samples = 100ms;

class SiteFinder {
 public:
  SiteFinder(const Selection& selection, const SliceContexts& contexts, const SampledThreads& samples)
      : selection_(selection),
        timeline_(selection.rank.timeline),
        contexts_(contexts),
        samples_(samples),
        seen_launching_(timeline_.threads.size()) {
    std::vector<Time> last_ends(timeline_.threads.size(), -never);
    for (const Slice& call : timeline_.calls)
      calls_.push_back(stack_of(call, std::exchange(last_ends[call.thread], call.span.end)));
    for (const GpuWork& work : timeline_.work) {
      if (work.launch == no_index || calls_[work.launch].stack == 0) continue;
      const Slice& call = timeline_.calls[work.launch];
      if (!calls_[work.launch].is_certain)
        seen_launching_[call.thread][call.span.start] = calls_[work.launch].stack;
    }
  }

  [[nodiscard]] std::vector<LaunchSite> find() const {
    std::map<std::array<Index, 4>, size_t> places;
    std::vector<LaunchSite> sites;
    for (const GpuWork& work : timeline_.work) {
      const bool is_launched = work.launch != no_index;
      const CallStack seen = is_launched ? calls_[work.launch] : CallStack();
      const Index thread = is_launched ? timeline_.calls[work.launch].thread : no_index,
                  context = is_launched ? contexts_.around_call[work.launch] : SliceContexts::outside;
      const auto [place, is_new] =
          places.try_emplace({work.config, thread, context, seen.is_certain ? seen.stack : 0}, sites.size());
      LaunchSite& site =
          is_new ? sites.emplace_back(LaunchSite{work.config, thread, context}) : sites[place->second];
      if (seen.stack != 0) ++site.stacks[seen.stack];
      if (is_launched && site.stacks.empty() && (is_new || site.outer_frames != 0)) {
        const Index around = frames_around(timeline_.calls[work.launch]);
        site.outer_frames = is_new ? around : shared_frames(site.outer_frames, around);
      }
      site.time += work.span.within(selection_.wanted).length();
      if (selection_.wanted.holds(work.span.start))
        site.kernels += static_cast<int64_t>(timeline_.configs[work.config].kernels());
    }
    return sites;
  }

 private:
  struct CallStack {
    Index stack = 0;
    bool is_certain = false;  // all launches like it have theirs, so it does not stand for others
  };

  [[nodiscard]] Index behind(const Slice& call) const {
    return thread_behind(call.thread, samples_, selection_.rank.tree);
  }

  // The latest sample before a launch is as a rule of some other line. So one counts only if it was taken
  // inside the call, or on the way there.
  [[nodiscard]] CallStack stack_of(const Slice& call, Time end_of_last) const {
    const Index context = contexts_.around_call[static_cast<size_t>(&call - timeline_.calls.data())];
    if (const Index stack = contexts_.nodes[context].stack; stack != 0) return {stack, true};
    const Index thread = behind(call);
    if (const Index stack = thread == call.thread ? samples_.call_site(thread, call.span) : 0; stack != 0)
      return {stack};
    const HostSample* const standing = samples_.at(thread, call.span.start);
    if (standing != nullptr && standing->has(recording::sample_mark::exact)) return {standing->stack, true};
    const Time since = std::clamp(end_of_last, call.span.start - time_to_launch, call.span.start);
    CallStack found;
    for (const HostSample& sample : samples_.within(thread, {since, call.span.end})) {
      const bool may_be_on_its_way = thread != call.thread || sample.state <= recording::ThreadState::running;
      if (may_be_on_its_way || sample.span.start >= call.span.start) found = {sample.stack};
    }
    return found;
  }

  // A node's caller comes before it.
  [[nodiscard]] Index shared_frames(Index one, Index other) const {
    while (one != other) {
      Index& deeper = one > other ? one : other;
      deeper = timeline_.stacks[deeper].caller;
    }
    return one;
  }

  // What the nearest launches that were seen have in common with the samples before and after the call. Those
  // samples alone may both be of a loader, with all of a step's launches between them. A helper's waiter
  // stays where it is for as long as the helper works, and there the samples may be of other parts of the
  // step.
  [[nodiscard]] Index frames_around(const Slice& call) const {
    const std::map<Time, Index>& seen = seen_launching_[call.thread];
    if (seen.empty()) return 0;
    const auto next = seen.lower_bound(call.span.start);
    const Index frames = shared_frames((next == seen.begin() ? next : std::prev(next))->second,
                                       (next == seen.end() ? std::prev(next) : next)->second);
    if (behind(call) != call.thread) return frames;
    const auto before = samples_.within(call.thread, {call.span.start - reach_of_samples, call.span.start});
    const HostSample* const after = before.empty() ? nullptr : samples_.after(before.back());
    return after == nullptr ? 0 : shared_frames(frames, shared_frames(before.back().stack, after->stack));
  }

  const Selection& selection_;
  const Timeline& timeline_;
  const SliceContexts& contexts_;
  const SampledThreads& samples_;
  std::vector<CallStack> calls_;
  std::vector<std::map<Time, Index>> seen_launching_;  // by thread
};

}  // namespace

Index thread_behind(Index thread, const SampledThreads& samples, const RangeTree& tree) {
  if (samples.has_own_place(thread)) return thread;
  return samples.has_own_place(tree.waiter[thread]) ? tree.waiter[thread] : samples.leading();
}

std::vector<LaunchSite> find_launch_sites(const Selection& selection, const SliceContexts& contexts,
                                          const SampledThreads& samples) {
  return SiteFinder(selection, contexts, samples).find();
}

}  // namespace gpu_profile::exporting
