#include "core/export/stacks/stack_sums.hpp"

#include "core/analysis/gpu_time/partition.hpp"
#include "core/export/stacks/launch_stacks.hpp"
#include "core/export/stacks/stack_exporter.hpp"
#include "core/export/stacks/stack_tree.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace {

// Calls `give` with each key and its part of `total`. The parts follow the weights, and add up exactly.
template <class Key>
void share_out(int64_t total, const std::map<Key, int64_t>& weights, const auto& give) {
  // In whole numbers, since a long double is rounded differently on each kind of processor.
  __extension__ __int128 all = 0, so_far = 0;
  for (const auto& [key, weight] : weights) all += weight;
  int64_t given = 0;
  for (const auto& [key, weight] : weights) {
    so_far += weight;
    const int64_t until = so_far < all ? static_cast<int64_t>((so_far * total + all / 2) / all) : total;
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
      const Index thread = thread_behind(launching, samples_, selection_.rank.tree);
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
    for (LaunchSite& site : find_launch_sites(selection_, contexts_, samples_)) add_site(site);
  }

  void tell(Sink& sink) const { tree_.tell(sink); }

 private:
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
      const Index caller = has_stacks_ ? named(unsampled_frame) : StackTree::root;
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

  void add_site(LaunchSite& site) {
    const WorkConfig& config = timeline_.configs[site.config];
    const std::string& name = timeline_.names[config.name];
    const Frame leaf{config.kind == WorkKind::copy ? name : shorten_kernel_name(name), ""};
    const std::string_view kind =
        config.kind == WorkKind::communication ? "communication" : category_name(config);
    Index unseen = StackTree::root;
    if (site.thread == no_index) {
      unseen = named("[launch not recorded]");
    } else if (has_stacks_) {
      unseen = tree_.below(tree_.sampled(site.outer_frames), {unsampled_frame, ""});
    }
    if (site.stacks.empty()) site.stacks[0] = 1;
    const auto add = [&](Measure measure, int64_t total) {
      share_out(total, site.stacks, [&](Index seen, int64_t part) {
        const Index caller = tree_.within(seen != 0 ? tree_.sampled(seen) : unseen, site.context, seen == 0);
        tree_.add(tree_.below(caller, leaf), site.thread, kind, measure, part);
      });
    };
    add(Measure::gpu, site.time.count());
    add(Measure::kernels, site.kernels);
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
