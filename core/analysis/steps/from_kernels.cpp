#include "core/analysis/steps/from_kernels.hpp"

#include "core/analysis/steps/kernel_period.hpp"
#include "core/analysis/steps/landmarks.hpp"

namespace gpu_profile {
namespace {

// A stretch with more turns than the first number hands the second on, so that a short last stretch still
// shows the period.
constexpr size_t many_turns_in_stretch = 8, turns_handed_on = 4;
// A stretch may be too short for the optimizer's steps, and grows up to this many times its length.
constexpr size_t most_growth_of_stretch = 3;
// A loop with turns this much shorter than the tokens', and evidence of its own, has a pick only now and
// then.
constexpr size_t turns_per_rare_pick = 2;
// Two steps whose only evidence is that they are alike may be a coincidence.
constexpr size_t least_repeating_steps = 2, least_steps_of_collectives = 5;

// Equal collectives that come at more uneven times than this are several to a step, as a gradient's buckets
// are.
constexpr Percent most_spread_of_collectives{200};

// The optimizer's kernels and its ranges show the same loop if one has no more than this much of the other's
// turns.
constexpr Percent most_turns_of_same_loop{125};

// Kernels that look like an optimizer's may be something else, such as a moving average of the weights.
std::optional<Loop> training_loop(const Sequence& sequence, const Marks& updates) {
  std::optional<Loop> of_kernels = loop_of_optimizer(sequence),
                      of_ranges = loop_of_updates(sequence, updates);
  if (!of_kernels || !of_ranges) return of_kernels ? of_kernels : of_ranges;
  const size_t one = of_kernels->cuts.size(), other = of_ranges->cuts.size();
  return exceeds(std::max(one, other), most_turns_of_same_loop, std::min(one, other)) ? of_ranges
                                                                                      : of_kernels;
}

// A new kind of evidence is one more case here.
std::optional<Loop> best_loop(const Sequence& sequence, const FrameworkMarks& marks) {
  if (auto training = training_loop(sequence, marks.updates)) return training;
  std::optional<Loop> tokens =
      sequence.any_is(&KernelRole::is_backward) ? std::nullopt : loop_of_tokens(sequence);
  if (tokens && sequence.any_is(&KernelRole::is_attention)) return tokens;
  std::optional<Loop> repeating = repeating_loop(sequence);
  const bool picks_rarely = tokens && repeating && repeating->is_outermost &&
                            repeating->cuts.size() >= turns_per_rare_pick * tokens->cuts.size();
  if (tokens && !picks_rarely) return tokens;
  const bool is_sure = repeating && repeating->is_outermost && !repeating->looks_like_layers;
  std::optional<Loop> batches = is_sure ? std::nullopt : loop_of_batches(sequence, marks.batches);
  return batches ? batches : repeating;
}

class StretchReader {
 public:
  StretchReader(size_t long_stretch, const FrameworkMarks& marks)
      : marks_(marks), long_stretch_(long_stretch), next_look_(long_stretch) {}

  void add(const Timeline& piece) {
    if (std::any_of(piece.configs.begin(), piece.configs.end(),
                    [](const WorkConfig& config) { return config.merged > 1; }))
      return;
    add_kernels(piece);
    const bool is_last = piece.share.end == never;
    const size_t kernels = sequence_.items.size();
    if (kernels < next_look_ && !is_last) return;
    sequence_.is_last = is_last;
    const std::optional<Loop> loop = best_loop(sequence_, marks_);
    const bool trains = loop && loop->evidence == StepEvidence::optimizer;
    next_look_ = kernels + long_stretch_;
    if (!trains && !is_last && kernels < most_growth_of_stretch * long_stretch_) return;
    next_look_ = long_stretch_;
    if (loop) add_stretch(*loop, piece.window);
    hand_on(!loop                                       ? kernels
            : loop->cuts.size() > many_turns_in_stretch ? loop->cuts[loop->cuts.size() - turns_handed_on]
                                                        : loop->cuts.back());
  }

  // A stretch with no training in it repeats by the layer, or by the batch. So only one loop counts: that
  // with the best evidence, or else the period of the most kernels.
  std::optional<Steps> finish() && {
    const Stretch* best = nullptr;
    std::pair<StepEvidence, size_t> best_merit{};
    for (const Stretch& one : stretches_) {
      std::pair<StepEvidence, size_t> merit{one.steps.evidence, 0};
      for (const Stretch& other : stretches_)
        merit.second += other.is_like(one) ? other.period * other.steps.count() : 0;
      if (merit > best_merit) std::tie(best_merit, best) = std::pair(merit, &one);
    }
    if (best == nullptr) return std::nullopt;
    Steps joined = best->steps;
    joined.all.clear();
    for (const Stretch& one : stretches_) {
      if (one.is_like(*best)) append(one.steps, joined);
    }
    if (!stretches_.back().is_like(*best) || (joined.other_until && sequence_.start > *joined.other_until))
      joined.other_until =
          std::max(sequence_.start, joined.all.empty() ? -never : joined.all.back().span.end);
    return joined.count() >= least_repeating_steps ? std::optional(std::move(joined)) : std::nullopt;
  }

 private:
  struct Stretch {
    size_t period = 0;
    Steps steps;

    [[nodiscard]] bool is_like(const Stretch& other) const {
      return steps.evidence == other.steps.evidence &&
             (steps.evidence >= StepEvidence::loader || is_same_period(period, other.period));
    }
  };

  void add_kernels(const Timeline& piece) {
    for (size_t name = sequence_.roles.size(); name < piece.names.size(); ++name)
      sequence_.roles.push_back(role_of_kernel(piece.names[name]));
    sequence_.items.reserve(sequence_.items.empty() ? piece.work.size() : 0);
    for (const GpuWork& work : piece.work) {
      sequence_.start = std::min(sequence_.start, work.span.start);
      if (work.device != device_.value_or(work.device)) continue;
      if (work.kind == WorkKind::compute) device_ = work.device;
      if (const auto kernel = maker_.add(piece, work)) sequence_.items.push_back(*kernel);
    }
  }

  void add_stretch(const Loop& loop, Interval window) {
    Steps steps = steps_of_loop(sequence_, loop);
    std::erase_if(steps.all, [&](const Step& step) { return step.span.within(window) != step.span; });
    steps.trains = loop.evidence == StepEvidence::optimizer || sequence_.any_is(&KernelRole::is_backward);
    steps.picks_tokens = loop.evidence == StepEvidence::tokens;
    stretches_.push_back({median(loop.turn_lengths()), std::move(steps)});
  }

  void hand_on(size_t done) {
    for (size_t place = 0; place < done; ++place)
      sequence_.start = std::max(sequence_.start, sequence_.items[place].span.end);
    sequence_.items.erase(sequence_.items.begin(), sequence_.items.begin() + static_cast<ptrdiff_t>(done));
  }

  // A stretch has the last steps of the one before it again, and may put the edge elsewhere in the step.
  static void append(const Steps& stretch, Steps& joined) {
    for (bool is_first = true; Step step : stretch.all) {
      if (!joined.all.empty() && is_first) {
        const Time end = joined.all.back().span.end;
        const Time half = step.span.length() / 2;
        if (step.span.start + half < end) continue;
        if (step.span.start - half < end) step.span.start = end;
        step.longest_gap = step.longest_gap.within(step.span);
      }
      is_first = false;
      joined.all.push_back(step);
    }
    joined.other_until = stretch.other_until;
  }

  const FrameworkMarks& marks_;
  size_t long_stretch_, next_look_;
  Sequence sequence_;
  OccurrenceMaker maker_;
  std::optional<uint16_t> device_;
  std::vector<Stretch> stretches_;
};

}  // namespace

std::optional<Steps> steps_of_kernels(const PieceReader& pieces, size_t long_stretch,
                                      const FrameworkMarks& marks) {
  StretchReader reader(long_stretch, marks);
  pieces([&](const Timeline& piece) { reader.add(piece); });
  return std::move(reader).finish();
}

std::optional<Steps> steps_of_collectives(const Timeline& timeline) {
  Sequence sequence;
  std::map<std::pair<Index, uint64_t>, Index> kinds;
  const auto add = [&](Interval span, Time launched, Index name, uint64_t size) {
    if (span.within(timeline.window) != span) return;
    sequence.start = std::min(sequence.start, span.start);
    sequence.items.push_back(
        {span, launched, 0, {}, kinds.try_emplace({name, size}, size_of(kinds)).first->second});
  };
  for (const GpuWork& work : timeline.work) {
    if (work.kind != WorkKind::communication) continue;
    const NcclLaunch* launch = timeline.nccl_launch_of(work);
    add(work.span, timeline.launch_time(work), timeline.configs[work.config].name,
        launch != nullptr ? timeline.nccl_calls[launch->first].bytes : 0);
  }
  for (const Slice& range : timeline.ranges) {
    if (range.category == Category::mpi_call && range.ended) add(range.span, range.span.start, range.name, 0);
  }
  std::stable_sort(sequence.items.begin(), sequence.items.end(),
                   [](const Occurrence& a, const Occurrence& b) { return a.span.start < b.span.start; });
  sequence.roles.resize(kinds.size());
  std::optional<Loop> loop = repeating_loop(sequence);
  if (!loop) return std::nullopt;
  loop->evidence = StepEvidence::collectives;
  Steps steps = steps_of_loop(sequence, *loop);
  const std::vector<Time> lengths = steps.lengths();
  const bool is_even =
      !exceeds(percentile(lengths, 0.9), most_spread_of_collectives, percentile(lengths, 0.1));
  if (steps.count() < least_steps_of_collectives || (median(loop->turn_lengths()) == 1 && !is_even))
    return std::nullopt;
  return steps;
}

}  // namespace gpu_profile
