#include "core/load/clock_map.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// A sample is poor if its error is more than this many times what its neighbours give. Ordinary pings differ
// less.
constexpr int poor_error_factor = 2;
// At most this many samples in a row are dropped at once, which keeps the time linear.
constexpr size_t longest_dropped_run = 64;

recording::ClockLine<int64_t> between(const ClockOffset& before, const ClockOffset& after) {
  return {before.at.count(), after.at.count(), before.at.count(), before.offset,
          ratio(after.offset - before.offset, after.at - before.at)};
}

bool adds_nothing(const ClockOffset& before, const ClockOffset& middle, const ClockOffset& after) {
  return middle.error > poor_error_factor * std::max(before.error, after.error) &&
         std::chrono::abs(between(before, after).at(middle.at.count()) - middle.offset) <= middle.error;
}

// A far better neighbour and the drift since then may confine the offset more than its own pings did.
void narrow(ClockOffset& sample, const ClockOffset& neighbour) {
  const Time reach = neighbour.error + drift_allowance(std::chrono::abs(sample.at - neighbour.at));
  const Interval both = Interval{sample.offset - sample.error, sample.offset + sample.error}.within(
      {neighbour.offset - reach, neighbour.offset + reach});
  if (sample.error <= poor_error_factor * reach || both.length() == Time(0)) return;
  sample.error = (both.length() + 1ns) / 2;
  sample.offset = both.start + sample.error;
}

}  // namespace

ClockMap::ClockMap(std::vector<ClockOffset> samples) {
  std::sort(samples.begin(), samples.end(), [](const auto& a, const auto& b) { return a.at < b.at; });
  for (const ClockOffset& next : samples) {
    // The earliest kept sample from which the line to `next` explains all in between.
    for (size_t from = samples_.size() - std::min(samples_.size(), longest_dropped_run);
         from + 1 < samples_.size(); ++from) {
      const auto inner = samples_.begin() + static_cast<ptrdiff_t>(from) + 1;
      if (std::all_of(inner, samples_.end(),
                      [&](const auto& middle) { return adds_nothing(samples_[from], middle, next); })) {
        samples_.erase(inner, samples_.end());
      }
    }
    samples_.push_back(next);
  }
  for (size_t index = 1; index < samples_.size(); ++index) narrow(samples_[index], samples_[index - 1]);
  for (size_t index = samples_.size() - 1; index > 0; --index) narrow(samples_[index - 1], samples_[index]);
}

recording::ClockLine<int64_t> ClockMap::line_at(Time local) const {
  const auto after = std::upper_bound(samples_.begin(), samples_.end(), local,
                                      [](Time at, const ClockOffset& sample) { return at < sample.at; });
  if (after == samples_.begin()) return {INT64_MIN, after->at.count(), 0, after->offset};
  if (after == samples_.end()) return {after[-1].at.count(), INT64_MAX, 0, after[-1].offset};
  return between(after[-1], *after);
}

Time ClockMap::error_over(Interval local) const {
  Time bound = std::max(samples_.front().error + drift_allowance(samples_.front().at - local.start),
                        samples_.back().error + drift_allowance(local.end - samples_.back().at));
  for (const ClockOffset& sample : samples_) bound = std::max(bound, sample.error);
  return bound;
}

const ClockOffset& ClockMap::best() const {
  return *std::min_element(samples_.begin(), samples_.end(),
                           [](const auto& a, const auto& b) { return a.error < b.error; });
}

}  // namespace gpu_profile
