#include "core/watch/pace_judge.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// A slowdown of 10% is to be seen through the noise, and one of 5% is not worth waking anybody.
constexpr double least_slowing = 0.065;
// In a noisy job the margin is this many standard deviations of a block.
constexpr double margin_in_deviations = 3;
// With fewer blocks nothing is usual yet. With up to the second number their scatter may be small by chance.
constexpr size_t least_usual_blocks = 4, few_usual_blocks = 24;
// Of the latest 24.
constexpr ptrdiff_t least_slow_steps = 18;
// Short steps vary with whatever else the host does, so a spell has to last and to cost this much.
constexpr Time shortest_spell = 1s, least_time_lost = 250ms;
// After a spell that passed by itself, the next has to last twice as long, but never longer than this.
constexpr Time longest_spell_to_wait_for = 10min;
// After this many faster blocks in a row, the job has become faster for good, as when its data is cached.
constexpr size_t blocks_to_adopt_faster = 32;
constexpr size_t most_spells_at_once = 8;

}  // namespace

Pace pace_without_stalls(std::vector<Pace> steps) {
  constexpr size_t steps_per_stall = 16;
  std::ranges::sort(steps, {}, &Pace::length);
  if (steps.size() > 2) steps.resize(steps.size() - std::max<size_t>(steps.size() / steps_per_stall, 1));
  Pace sum;
  for (const Pace& step : steps) {
    sum.length += step.length;
    sum.waited += step.waited;
    sum.launches += step.launches / static_cast<double>(steps.size());
  }
  return {divided(sum.length, steps.size()), divided(sum.waited, steps.size()), sum.launches,
          steps.empty() ? std::nullopt : steps[steps.size() / 2].sm_clock_mhz};
}

void PaceJudge::Norm::add(const Block& block, size_t length) {
  faster_in_row = block.pace.length < scaled(pace.length, 1 - least_slowing) ? faster_in_row + 1 : 0;
  if (faster_in_row == blocks_to_adopt_faster) *this = {};
  if (!blocks.add(block) || blocks.values().size() < least_usual_blocks) return;
  std::vector<Time> lengths, scatters;
  for (const Block& one : blocks.values()) {
    lengths.push_back(one.pace.length);
    scatters.push_back(one.scatter);
  }
  pace = blocks.values()[static_cast<size_t>(std::ranges::find(lengths, median(lengths)) - lengths.begin())]
             .pace;
  Time deviation = robust_deviation(lengths);
  if (lengths.size() < few_usual_blocks)
    deviation = std::max(deviation, scaled(median(scatters), 1 / std::sqrt(static_cast<double>(length))));
  const double doubt = 1 + static_cast<double>(least_usual_blocks) / static_cast<double>(lengths.size());
  margin = std::max(scaled(pace.length, least_slowing), scaled(deviation, margin_in_deviations * doubt));
}

std::vector<Pace> PaceJudge::block_back(size_t length, size_t blocks_back) const {
  std::vector<Pace> block;
  const size_t end = steps_.size() - length * blocks_back;
  for (size_t place = end - length; place < end; ++place) block.push_back(steps_[place].pace);
  return block;
}

std::array<Time, 3> PaceJudge::sorted_blocks(size_t length) const {
  std::array<Time, 3> blocks{};
  for (size_t back = 0; back < blocks.size(); ++back)
    blocks[back] = pace_without_stalls(block_back(length, back)).length;
  std::ranges::sort(blocks);
  return blocks;
}

void PaceJudge::add(const TimedStep& step) {
  steps_.push_back(step);
  if (steps_.size() > 3 * block_lengths.back()) steps_.pop_front();
  ++levels_.back().steps;
  if (ends_spell()) return;
  for (size_t scale = 0; scale < block_lengths.size(); ++scale) {
    Level& level = levels_.back();
    const size_t length = block_lengths[scale];
    if (level.steps < 3 * length || level.steps % (length / block_lengths[0]) != 0) continue;
    if (begins_spell(scale)) return;
    if (level.slow_from[scale] || level.steps % length != 0) continue;
    const std::vector<Pace> block = block_back(length, 2);
    std::vector<Time> lengths;
    for (const Pace& one : block) lengths.push_back(one.length);
    level.norms[scale].add({pace_without_stalls(block), robust_deviation(std::move(lengths))}, length);
  }
}

// Two of the three blocks have to be slow, and the third nearly, so that one long pause does not count.
bool PaceJudge::begins_spell(size_t scale) {
  Level& level = levels_.back();
  const Norm& norm = level.norms[scale];
  const size_t length = block_lengths[scale];
  if (norm.margin == never || spells_.size() == most_spells_at_once) return false;
  const auto [fastest, middle, slowest] = sorted_blocks(length);
  std::optional<TimedStep>& from = level.slow_from[scale];
  if (middle <= norm.pace.length + norm.margin || fastest <= norm.pace.length + norm.margin * 5 / 6) {
    from.reset();
    return false;
  }
  // A short burst may touch all three of the shortest blocks. Stalls that have become frequent show in the
  // longer.
  const Time slow = norm.pace.length + std::max(norm.margin * 2 / 3, (middle - norm.pace.length) / 4);
  const auto is_slow = [&](const TimedStep& one) { return one.pace.length > slow; };
  if (scale == 0 && std::count_if(steps_.end() - static_cast<ptrdiff_t>(3 * length), steps_.end(), is_slow) <
                        least_slow_steps)
    return false;
  if (!from) from = first_slow_step(length, norm.pace.length, middle);
  const Time since = from->end - from->pace.length;
  const auto count = static_cast<int64_t>(steps_.back().number - from->number + 1);
  const Time wait = std::clamp<Time>(2 * longest_passed_spell_, shortest_spell, longest_spell_to_wait_for);
  if (middle * count < wait || (middle - norm.pace.length) * count < least_time_lost) return false;
  std::vector<Pace> latest{pace_without_stalls(block_back(length, 0)),
                           pace_without_stalls(block_back(length, 1))};
  // If the two differ by much, one of them has more than one stall.
  if (std::chrono::abs(latest[0].length - latest[1].length) > middle - norm.pace.length)
    latest = {std::ranges::min(latest, {}, &Pace::length)};
  spells_.push_back({from->number, since, norm.pace, pace_without_stalls(latest)});
  level.slow_from = {};
  levels_.emplace_back().seen_by = scale;
  return true;
}

bool PaceJudge::ends_spell() {
  if (spells_.empty()) return false;
  const Level& level = levels_.back();
  const size_t length = block_lengths[level.seen_by];
  if (level.steps < 3 * length || level.steps % (length / block_lengths[0]) != 0) return false;
  const Norm& norm = levels_.end()[-2].norms[level.seen_by];
  const auto [fastest, middle, slowest] = sorted_blocks(length);
  if (middle > norm.pace.length + norm.margin / 2 || slowest > norm.pace.length + norm.margin) return false;
  longest_passed_spell_ = std::max(longest_passed_spell_, steps_.back().end - spells_.back().since);
  spells_.pop_back();
  levels_.pop_back();
  // The longer blocks would still hold the spell's steps.
  levels_.back().steps = 0;
  return true;
}

// Where the latest steps divide best into those nearer to `before` and those nearer to `after`.
const TimedStep& PaceJudge::first_slow_step(size_t length, Time before, Time after) const {
  size_t best = steps_.size() - 1;
  Time sum{0}, best_sum{0};
  for (size_t back = 1; back <= std::min(4 * length, steps_.size()); ++back) {
    const size_t place = steps_.size() - back;
    sum += std::min(steps_[place].pace.length, 2 * after - before) - (before + after) / 2;
    if (sum > best_sum) std::tie(best, best_sum) = std::tie(place, sum);
  }
  return steps_[best];
}

std::vector<Time> PaceJudge::levels() const {
  std::vector<Time> known;
  if (const auto first = usual()) known.push_back(first->length);
  for (const SlowSpell& spell : spells_) known.push_back(spell.after.length);
  if (steps_.size() >= 3 * block_lengths[0]) known.push_back(sorted_blocks(block_lengths[0])[1]);
  return known;
}

std::optional<Pace> PaceJudge::usual() const {
  const Norm& norm = levels_[0].norms[0];
  return norm.margin == never ? std::nullopt : std::optional(norm.pace);
}

}  // namespace gpu_profile
