#include "core/import/times.hpp"

#include <algorithm>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile::importing {
namespace {

// docs/import.md states these.
constexpr Time latest_start_from_zero = 1min;
constexpr Time longest_silence = 1h;

// A slot is much shorter than the longest silence, and long enough that a trace has few.
constexpr Time slot_length = 5min;

// A run of slots with no long silence in it.
struct Stretch {
  Span slots;
  uint64_t events = 0;
  bool has_host = false, has_gpu = false;

  // A wrong time is seldom wrong alike on the host and on the GPU.
  [[nodiscard]] bool is_credible() const { return has_host && has_gpu; }
};

}  // namespace

TimeValidator::Tally& TimeValidator::add(Span span, std::optional<uint32_t> device) {
  // ROCm's 0 comes as 1 ns, and some versions subtract the base time from it.
  const bool at_zero = Time(span.start) < 1us;
  Tally& tally = tallies_[{Time(span.start) / slot_length, Time(span.end) / slot_length, at_zero, device}];
  tally.span.widen(span);
  return tally;
}

// From the first credible stretch to the last, around the fullest.
Span TimeValidator::valid_slots(bool zero_is_a_time) const {
  std::multimap<int64_t, std::pair<const Place*, uint64_t>> by_slot;
  for (const auto& [place, tally] : tallies_) {
    if (place.at_zero && !zero_is_a_time) continue;
    by_slot.insert({place.first_slot, {&place, tally.events}});
    by_slot.insert({place.last_slot, {&place, 0}});
  }
  std::vector<Stretch> stretches;
  for (const auto& [slot, seen] : by_slot) {
    if (stretches.empty() || slot - stretches.back().slots.end > longest_silence / slot_length)
      stretches.emplace_back();
    Stretch& stretch = stretches.back();
    stretch.slots.widen({slot, slot});
    stretch.events += seen.second;
    (seen.first->device ? stretch.has_gpu : stretch.has_host) = true;
  }
  if (stretches.empty()) return {};

  const Stretch& fullest =
      *std::max_element(stretches.begin(), stretches.end(), [](const Stretch& a, const Stretch& b) {
        return std::pair(a.is_credible(), a.events) < std::pair(b.is_credible(), b.events);
      });
  Span valid = fullest.slots;
  for (const Stretch& stretch : stretches) {
    Span wider = valid;
    wider.widen(stretch.slots);
    if (stretch.is_credible() && wider.end - wider.start < Time(max_span_ns) / slot_length) valid = wider;
  }
  return valid;
}

ValidTimes TimeValidator::valid_times() const {
  int64_t first_after_zero = INT64_MAX;
  for (const auto& [place, tally] : tallies_) {
    if (!place.at_zero) first_after_zero = std::min(first_after_zero, tally.span.start);
  }
  const bool zero_is_a_time =
      first_after_zero == INT64_MAX || Time(first_after_zero) <= latest_start_from_zero;
  const Span slots = valid_slots(zero_is_a_time);

  ValidTimes valid;
  for (const auto& [place, tally] : tallies_) {
    if ((place.at_zero && !zero_is_a_time) || !slots.holds({place.first_slot, place.last_slot})) {
      valid.left_out += tally.events;
      continue;
    }
    valid.span.widen(tally.span);
    if (place.device) valid.devices.insert(*place.device);
  }
  return valid;
}

}  // namespace gpu_profile::importing
