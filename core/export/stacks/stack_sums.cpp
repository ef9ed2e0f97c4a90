#include "core/export/stacks/stack_sums.hpp"

#include "core/analysis/gpu_time/partition.hpp"
#include "core/analysis/host/lines/threads.hpp"
#include "core/export/stacks/stack_tree.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace {

// A framework takes about this long from a line of the program to its launch, and so does reading a stack.
constexpr Time time_to_launch = 100us;

// Calls `give` with each key and its part of `total`. The parts follow the weights, and add up exactly.
template <class Key>
void share_out(int64_t total, const std::map<Key, int64_t>& weights, const auto& give) {
  long double all = 0, so_far = 0;
  for (const auto& [key, weight] : weights) all += weight;
  int64_t given = 0;
  for (const auto& [key, weight] : weights) {
    so_far += weight;
    const int64_t until = so_far < all ? std::llround(so_far / all * total) : total;
    give(key, until - std::exchange(given, until));
  }
}

class StackSummer {
 public:
  explicit StackSummer(const Selection& selection)
      : selection_(selection),
        timeline_(selection.rank.timeline),
        contexts_(find_contexts(timeline_, selection.rank.tree.waiter)),
        tree_(timeline_, contexts_) {
    samples_.read(timeline_);
    has_stacks_ = std::ranges::any_of(timeline_.slices_of(Category::sample), [&](const Slice& slice) {
      return sample_of(timeline_, slice).stack != 0;
    });
  }

  void add_host_time() {
    for (Index thread = 0; thread < size_of(timeline_.threads); ++thread) {
      if (!has_stacks_) {
        add_by_slices(thread, thread, contexts_.lives[thread].within(selection_.span), Measure::host);
        continue;
      }
      for (const HostSample& sample : samples_.within(thread, {-never, never})) {
        tree_.add(stack_of(sample), thread, state_of(sample), Measure::host,
                  sample.span.within(selection_.span).length().count());
      }
    }
  }

  // Most gaps are far shorter than the time between samples. So the samples that fall into gaps stand for
  // all.
  void add_idle_time() {
    const IntervalSet idle =
        both(partition_time(timeline_, selection_.rank.collectives).idle, IntervalSet({selection_.span}));
    std::map<std::tuple<Index, Index, std::string_view>, int64_t> seen;
    std::vector<std::pair<Index, Interval>> sampled_gaps;
    for (const Interval& gap : idle.parts()) {
      const Index launching = thread_that_ends(gap);
      if (launching == no_index) {
        tree_.add(named("[launch not recorded]"), no_index, "", Measure::idle, gap.length().count());
        continue;
      }
      const Index thread = thread_behind(launching);
      const std::span<const HostSample> inside = samples_.within(thread, gap);
      if (!has_stacks_ || (inside.empty() && !is_sampled_at(thread, gap.start))) {
        add_idle_by_slices(launching, gap);
        continue;
      }
      sampled_gaps.emplace_back(launching, gap);
      for (const HostSample& sample : inside) {
        const Interval span = is_exact(sample) ? sample.span.within(gap) : sample.span;
        seen[{stack_of(sample), thread, state_of(sample)}] += span.length().count();
      }
    }
    Time total{0};
    for (const auto& [launching, gap] : sampled_gaps) {
      total += gap.length();
      if (seen.empty()) add_idle_by_slices(launching, gap);
    }
    share_out(total.count(), seen, [&](const auto& key, int64_t part) {
      tree_.add(std::get<0>(key), std::get<1>(key), std::get<2>(key), Measure::idle, part);
    });
  }

  void add_gpu_time() {
    const std::vector<LaunchStack> launches = stacks_of_calls();
    std::map<SiteKey, Site> sites;
    for (const GpuWork& work : timeline_.work) {
      SiteKey key{work.config};
      Index seen = 0;
      if (work.launch != no_index) {
        const LaunchStack& launch = launches[work.launch];
        key = {work.config, timeline_.calls[work.launch].thread, contexts_.around_call[work.launch],
               launch.is_certain ? launch.stack : 0};
        seen = launch.stack;
      }
      Site& site = sites[key];
      if (seen != 0) ++site.stacks[seen];
      if (!touches(work.span, selection_.wanted)) continue;
      site.time += work.span.within(selection_.wanted).length();
      site.kernels += static_cast<int64_t>(timeline_.configs[work.config].kernels());
    }
    for (auto& [key, site] : sites) add_site(key, site);
  }

  void tell(Sink& sink) const { tree_.tell(sink); }

 private:
  struct LaunchStack {
    Index stack = 0;          // in Timeline::stacks
    bool is_certain = false;  // all launches like it have theirs, so it does not stand for others
  };
  // Launches that are alike in all that is known of each.
  struct SiteKey {
    Index config = 0, thread = no_index, context = SliceContexts::outside, stack = 0;

    bool operator<(const SiteKey& other) const {
      return std::tie(config, thread, context, stack) <
             std::tie(other.config, other.thread, other.context, other.stack);
    }
  };
  struct Site {
    Time time{0};
    int64_t kernels = 0;
    std::map<Index, int64_t> stacks;  // how often each was seen launching
  };

  static bool is_exact(const HostSample& sample) { return sample.has(recording::sample_mark::exact); }
  Index named(const char* name) { return tree_.below(StackTree::root, {name, ""}); }

  Index stack_of(const HostSample& sample) {
    const Index stack = sample.stack != 0 ? tree_.sampled(sample.stack) : named("[no stack]");
    return sample.has(recording::sample_mark::collects) ? tree_.below(stack, {"[garbage collection]", ""})
                                                        : stack;
  }

  std::string_view state_of(const HostSample& sample) {
    if (sample.state == recording::ThreadState::unknown) return {};
    const auto [known, is_new] = states_.try_emplace(sample.state);
    return is_new ? known->second = state_text(sample.state) : known->second;
  }

  // PyTorch's autograd thread has no Python frames, and stands at those of the thread that waits for it.
  [[nodiscard]] Index thread_behind(Index thread) const {
    const Index waiter = selection_.rank.tree.waiter[thread];
    return samples_.has_own_place(thread)   ? thread
           : samples_.has_own_place(waiter) ? waiter
                                            : samples_.leading();
  }

  // Samples come at random times, so the latest one may have ended a little earlier.
  [[nodiscard]] bool is_sampled_at(Index thread, Time instant) const {
    constexpr Time longest_pause = 100ms;
    return samples_.at(thread, instant) != nullptr ||
           !samples_.within(thread, {instant - longest_pause, instant}).empty();
  }

  [[nodiscard]] Index thread_that_ends(Interval gap) const {
    const auto next = std::ranges::partition_point(
        timeline_.work, [&](const GpuWork& work) { return work.span.start < gap.end; });
    return next == timeline_.work.end() || next->launch == no_index ? no_index
                                                                    : timeline_.calls[next->launch].thread;
  }

  // Where the thread is in no slice, it counts as being where `waiter` is.
  void add_by_slices(Index thread, Index waiter, Interval span, Measure measure) {
    if (span.length() == Time(0)) return;
    const auto add = [&](Index context, Time length) {
      const Index caller = has_stacks_ ? named("[not sampled]") : StackTree::root;
      const Index stack =
          context == no_index ? tree_.below(caller, {"[no range]", ""}) : tree_.within(caller, context, true);
      tree_.add(stack, thread, "", measure, length.count());
    };
    contexts_.innermost[thread].for_each_within(span, [&](Index context, Time length) {
      const Interval part{span.start, span.start + length};
      span.start = part.end;
      if (context != no_index || waiter == thread) return add(context, length);
      contexts_.innermost[waiter].for_each_within(part, add);
    });
  }

  void add_idle_by_slices(Index launching, Interval gap) {
    add_by_slices(launching, selection_.rank.tree.waiter[launching], gap, Measure::idle);
  }

  // The latest sample before a launch is as a rule of some other line. So one counts only if it was taken
  // inside the call, or on the way there.
  [[nodiscard]] std::vector<LaunchStack> stacks_of_calls() const {
    std::vector<LaunchStack> stacks;
    std::vector<Time> last_ends(timeline_.threads.size(), -never);
    for (const Slice& call : timeline_.calls) {
      const Time since = std::clamp(std::exchange(last_ends[call.thread], call.span.end),
                                    call.span.start - time_to_launch, call.span.start);
      LaunchStack& found = stacks.emplace_back();
      found = {contexts_.nodes[contexts_.around_call[stacks.size() - 1]].stack, true};
      if (found.stack != 0 || !has_stacks_) continue;
      const Index thread = thread_behind(call.thread);
      found = {thread == call.thread ? samples_.call_site(thread, call.span) : 0};
      if (found.stack != 0) continue;
      if (const HostSample* sample = samples_.at(thread, call.span.start);
          sample != nullptr && is_exact(*sample)) {
        found = {sample->stack, true};
        continue;
      }
      for (const HostSample& sample : samples_.within(thread, {since, call.span.end})) {
        const bool is_on_its_way = thread != call.thread || sample.state <= recording::ThreadState::running;
        if (is_on_its_way || sample.span.start >= call.span.start) found = {sample.stack};
      }
    }
    return stacks;
  }

  void add_site(const SiteKey& key, Site& site) {
    const WorkConfig& config = timeline_.configs[key.config];
    const std::string& name = timeline_.names[config.name];
    const Frame leaf{config.kind == WorkKind::copy ? name : shorten_kernel_name(name), ""};
    const std::string_view kind =
        config.kind == WorkKind::communication ? "communication" : category_name(config);
    if (site.stacks.empty()) site.stacks[0] = 1;
    for (const auto& [measure, total] :
         {std::pair(Measure::gpu, site.time.count()), std::pair(Measure::kernels, site.kernels)}) {
      share_out(total, site.stacks, [&, measure = measure](Index seen, int64_t part) {
        const Index caller = seen != 0                ? tree_.sampled(seen)
                             : key.thread == no_index ? named("[launch not recorded]")
                             : has_stacks_            ? named("[not sampled]")
                                                      : StackTree::root;
        tree_.add(tree_.below(tree_.within(caller, key.context, seen == 0), leaf), key.thread, kind, measure,
                  part);
      });
    }
  }

  const Selection& selection_;
  const Timeline& timeline_;
  SliceContexts contexts_;
  SampledThreads samples_;
  bool has_stacks_ = false;
  std::map<recording::ThreadState, std::string> states_;
  StackTree tree_;
};

}  // namespace

void tell_stack_sums(const Selection& selection, Sink& sink) {
  StackSummer summer(selection);
  summer.add_host_time();
  summer.add_idle_time();
  summer.add_gpu_time();
  summer.tell(sink);
}

}  // namespace gpu_profile::exporting
