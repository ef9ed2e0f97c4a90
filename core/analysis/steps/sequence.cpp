#include "core/analysis/steps/sequence.hpp"

#include <unordered_map>

#include "core/analysis/steps/other_work.hpp"

namespace gpu_profile {
namespace {

constexpr Percent shortest_same_period{95}, longest_same_period{105};
// A turn that is much longer than the others has other work in front of it only if this many of the turns are
// within a quarter of the usual length. Else the steps themselves vary.
constexpr Percent least_even_turns{60}, most_spread_of_even_turns{25};
// At least this many of those have no other work.
constexpr double turns_without_other_work = 0.3;
// Other work has this much of a step's kernels and of their time, as one forward pass does, and this much of
// its variety. What has less, such as logging, is a part of the step.
constexpr Percent least_size_of_other_work{25}, least_variety_of_other_work{20};
constexpr size_t least_kernels_of_other_work = 12;
// A whole step follows other work, with this much of the usual kernels. Autotuning runs inside its step.
constexpr Percent least_match_of_whole_step{60};
// Up to a few steps' worth of kernels with nearly all of a step's names are steps whose update was skipped.
constexpr Percent names_of_skipped_steps{85};
constexpr size_t most_skipped_steps = 4;
// Before the first cut there is a step if there are this many of a step's kernels. It reaches back as far as
// it takes to meet nearly all the usual ones, since it also makes the optimizer's state.
constexpr Percent least_size_of_first_step{90}, match_of_first_step{97};

// The kernels of a turn of the usual length.
class UsualTurn {
 public:
  UsualTurn(const Sequence& sequence, const Loop& loop) : sequence_(sequence), counter_(sequence) {
    const std::vector<size_t> lengths = loop.turn_lengths();
    const std::vector<size_t> sizes = loop.turn_sizes(sequence);
    const size_t usual = median(sizes);
    std::vector<size_t> even;
    for (size_t turn = 0; turn < sizes.size(); ++turn) {
      if (!exceeds(std::max(sizes[turn], usual) - std::min(sizes[turn], usual), most_spread_of_even_turns,
                   usual))
        even.push_back(lengths[turn]);
    }
    is_even_ = loop.has_even_turns && reaches(even.size(), least_even_turns, sizes.size());
    length_ = quantile(even, turns_without_other_work);
    // The last, since the first turns differ the most.
    const auto turn =
        static_cast<size_t>(lengths.rend() - std::find(lengths.rbegin(), lengths.rend(), length_));
    const size_t from = loop.cuts[turn - 1];
    for (size_t place = from; place < from + length_; ++place) ++calls_[sequence.items[place].name];
    busy_ = sequence.busy_time(from, from + length_);
  }

  // Where the step that ends at `cut` begins, if there is one, when no cut comes before it.
  [[nodiscard]] std::optional<size_t> start_of_first(size_t cut) const {
    if (!reaches(cut, least_size_of_first_step, length_)) return std::nullopt;
    std::unordered_map<Index, size_t> lacking = calls_;
    size_t place = cut;
    for (size_t met = 0; !reaches(met, match_of_first_step, length_);) {
      if (place == 0) return cut - std::min(cut, length_);
      met += take(lacking, --place);
    }
    while (place > 0 && take(lacking, place - 1) > 0) --place;
    return place;
  }

  // Where the step begins in the turn from `from` up to `to`.
  size_t start_in(size_t from, size_t to) {
    if (!is_even_ || to - from <= length_) return from;
    const size_t start = to - length_;
    if (!is_other_work(from, start) || !reaches(usual_among(start, to), least_match_of_whole_step, length_))
      return from;
    if (start - from <= most_skipped_steps * length_ &&
        reaches(usual_names_in(from, start), names_of_skipped_steps, calls_.size()))
      return from;
    return start;
  }

  // Fewer kernels may be a step that the window cuts.
  bool is_other_work_from(size_t cut) {
    return sequence_.items.size() - cut > length_ && is_other_work(cut, sequence_.items.size());
  }

 private:
  size_t take(std::unordered_map<Index, size_t>& lacking, size_t place) const {
    const auto found = lacking.find(sequence_.items[place].name);
    if (found == lacking.end() || found->second == 0) return 0;
    --found->second;
    return 1;
  }

  [[nodiscard]] size_t usual_among(size_t from, size_t to) const {
    std::unordered_map<Index, size_t> lacking = calls_;
    size_t met = 0;
    for (size_t place = from; place < to; ++place) met += take(lacking, place);
    return met;
  }

  // The optimizer's count as present.
  [[nodiscard]] size_t usual_names_in(size_t from, size_t to) const {
    std::unordered_map<Index, size_t> lacking = calls_;
    for (size_t place = from; place < to; ++place) lacking.erase(sequence_.items[place].name);
    std::erase_if(lacking, [&](const auto& name) { return sequence_.roles[name.first].updates_weights; });
    return calls_.size() - lacking.size();
  }

  bool is_other_work(size_t from, size_t to) {
    if (to - from < least_kernels_of_other_work || !reaches(to - from, least_size_of_other_work, length_))
      return false;
    const size_t names = counter_.names_in(from, to);
    return names > 1 && reaches(names, least_variety_of_other_work, calls_.size()) &&
           reaches(sequence_.busy_time(from, to), least_size_of_other_work, busy_);
  }

  const Sequence& sequence_;
  NameCounter counter_;
  size_t length_ = 0;
  bool is_even_ = false;
  std::unordered_map<Index, size_t> calls_;  // by name
  Time busy_{0};
};

}  // namespace

bool Sequence::any_is(bool KernelRole::*role) const {
  return std::any_of(items.begin(), items.end(),
                     [&](const Occurrence& item) { return roles[item.name].*role; });
}

Time Sequence::busy_time(size_t from, size_t to) const {
  Time sum{0};
  for (size_t place = from; place < to; ++place) sum += items[place].span.length();
  return sum;
}

size_t NameCounter::names_in(size_t from, size_t to) {
  ++stretch_;
  size_t names = 0;
  for (size_t place = from; place < to; ++place)
    names += std::exchange(seen_[sequence_.items[place].name], stretch_) != stretch_ ? 1 : 0;
  return names;
}

std::vector<size_t> Loop::turn_lengths() const {
  std::vector<size_t> lengths;
  for (size_t cut = 1; cut < cuts.size(); ++cut) lengths.push_back(cuts[cut] - cuts[cut - 1]);
  return lengths;
}

std::vector<size_t> Loop::turn_sizes(const Sequence& sequence) const {
  if (std::none_of(sequence.roles.begin(), sequence.roles.end(), std::mem_fn(&KernelRole::is_backward)))
    return turn_lengths();
  std::vector<size_t> sizes(cuts.size() - 1);
  for (size_t turn = 0; turn < sizes.size(); ++turn) {
    for (size_t place = cuts[turn]; place < cuts[turn + 1]; ++place)
      sizes[turn] += sequence.role_at(place).is_backward ? 1 : 0;
  }
  return median(sizes) > 0 ? sizes : turn_lengths();
}

bool is_same_period(size_t length, size_t period) {
  return reaches(length, shortest_same_period, period) && !exceeds(length, longest_same_period, period);
}

Steps steps_of_loop(const Sequence& sequence, const Loop& loop) {
  // The end of all items before a place. The places have to come in order.
  auto edge_at = [&, next = size_t{0}, edge = sequence.start](size_t place) mutable {
    for (; next < place; ++next) edge = std::max(edge, sequence.items[next].span.end);
    return edge;
  };
  Steps steps{.evidence = loop.evidence, .may_be_inner_loop = !loop.is_outermost};
  steps.range = loop.range;
  steps.is_framework_range = !loop.range.empty();
  // A loop over a DataLoader waits for no requests, and begins with its first batch.
  steps.is_named_step = loop.evidence == StepEvidence::loader;
  if (loop.looks_like_layers) steps.doubt = NoSteps::may_be_layers;
  const auto add = [&](size_t from, size_t to) {
    const Time start = edge_at(from);
    if (start < edge_at(to)) steps.all.push_back({{start, edge_at(to)}});
  };
  UsualTurn usual(sequence, loop);
  if (const auto start = steps.is_named_step ? std::nullopt : usual.start_of_first(loop.cuts[0]))
    add(*start, loop.cuts[0]);
  for (size_t cut = 1; cut < loop.cuts.size(); ++cut)
    add(usual.start_in(loop.cuts[cut - 1], loop.cuts[cut]), loop.cuts[cut]);
  if (usual.is_other_work_from(loop.cuts.back())) steps.other_until = edge_at(sequence.items.size());
  give_stalls_to_steps(sequence.items, steps);
  StepMeter meter(steps.all);
  for (const Occurrence& item : sequence.items) meter.add(item);
  return steps;
}

std::optional<Occurrence> OccurrenceMaker::add(const Timeline& piece, const GpuWork& work) {
  const WorkConfig& config = piece.configs[work.config];
  if (const Interval idle{busy_until_, work.span.start};
      busy_until_ != -never && idle.length() > longest_idle_.length())
    longest_idle_ = idle;
  busy_until_ = std::max(busy_until_, work.span.end);
  if (work.kind == WorkKind::copy) {
    has_copied_ |= config.touches_host();
    return std::nullopt;
  }
  // A trace with no launch sizes has one thread for each kernel.
  const uint64_t threads = config.launch.threads() > 1 ? config.launch.threads() : 0;
  return Occurrence{
      work.span,
      piece.launch_time(work),
      threads,
      std::exchange(longest_idle_, {}),
      config.name,
      work.kind == WorkKind::communication,
      work.launch != no_index && piece.names[piece.calls[work.launch].name].ends_with("GraphLaunch"),
      std::exchange(has_copied_, false)};
}

Step* StepMeter::add(const Occurrence& item) {
  for (; step_ != end_; ++step_) {
    const Interval gap = item.idle_before.within(step_->span);
    if (gap.length() > step_->longest_gap.length()) step_->longest_gap = gap;
    if (item.span.start >= step_->span.end) continue;
    if (item.span.start < step_->span.start) return nullptr;
    step_->threads += item.threads;
    return &*step_;
  }
  return nullptr;
}

}  // namespace gpu_profile
