#include "core/watch/gpu_health.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// Memory grows in the first steps, as the optimizer makes its state, and before them, as the weights load.
constexpr uint64_t steps_of_first_growth = 3;
// A program with no steps may be loading for this long.
constexpr Time longest_loading = 10min;
// A growth is judged by its quarters, each of which has to have grown by a tenth of the whole.
constexpr size_t floors_in_quarter = 2;
constexpr double least_growth_of_quarter = 0.1;
// It is announced once it has taken a fifth of the room that there was, which leaves most of the time.
// A program that gathers an epoch's results and then drops them seldom gets that far.
constexpr double most_room_per_growth = 4;
// The growth is over when the floor has fallen by this part, or has long been level.
constexpr double fall_that_ends_growth = 0.15;
// The first low floor may be that of a program that frees everything as it ends.
constexpr int floors_of_fall = 2;

// A GPU may be slowed for a moment by a burst of heat.
constexpr Time shortest_slowing = 3s;
// The end is told after this long, and after twice as long each time that it has come back.
constexpr Time recovery_time = 5s;
constexpr int most_doublings_of_recovery = 8;
// Heat often takes a step or two off the highest clock, which is no fault.
constexpr Percent clock_of_hot_gpu{85};

bool is_slowed(const GpuState& gpu) {
  if ((gpu.throttling & recording::throttled_by::hardware) != 0) return true;
  return (gpu.throttling & recording::throttled_by::heat) != 0 &&
         !(gpu.sm_clock_mhz && gpu.max_sm_clock_mhz &&
           exceeds(*gpu.sm_clock_mhz, clock_of_hot_gpu, *gpu.max_sm_clock_mhz));
}

std::string slowing_text(const GpuState& gpu) {
  const bool is_hot = (gpu.throttling & recording::throttled_by::heat) != 0;
  std::string text = is_hot ? "is slowed down by heat"
                            : "is slowed down by its hardware's protection, as for a weak power supply";
  if (gpu.sm_clock_mhz && gpu.max_sm_clock_mhz)
    text += fmt::format(", to {} of {} MHz", format_count(*gpu.sm_clock_mhz),
                        format_count(*gpu.max_sm_clock_mhz));
  return is_hot && gpu.celsius ? fmt::format("{} at {} C", text, *gpu.celsius) : text;
}

}  // namespace

void MemoryTrend::add(Time at, const Vitals& vitals) {
  // The fullest GPU is the first to run out.
  std::optional<uint64_t> free, used;
  for (const GpuState& gpu : vitals.gpus) {
    if (!gpu.used_bytes || !gpu.total_bytes) continue;
    const uint64_t left = *gpu.total_bytes - std::min(*gpu.used_bytes, *gpu.total_bytes);
    if (!free || left < *free) std::tie(free, used) = std::tie(left, gpu.used_bytes);
  }
  const bool is_loading = vitals.steps == 0 ? at < longest_loading : vitals.steps <= steps_of_first_growth;
  if (!free || !used || is_loading) return;
  if (is_of_allocator_ != vitals.allocator.has_value()) *this = {};
  is_of_allocator_ = vitals.allocator.has_value();
  const AllocatorTotals totals = vitals.allocator.value_or(AllocatorTotals{*used, *used, *used});
  Floor floor{at, static_cast<double>(totals.lowest)};
  if (next_) floor.bytes = std::min(floor.bytes, next_->bytes);
  next_ = floor;
  peak_ = std::max(peak_, totals.highest);
  // Within a step memory rises and falls, so a floor takes in a whole one.
  if (vitals.steps > 0 && vitals.steps < steps_at_floor_ + 2) return;
  add_floor(floor, *free + totals.reserved - std::min(peak_, totals.reserved));
  next_.reset();
  peak_ = 0;
  steps_at_floor_ = vitals.steps;
}

void MemoryTrend::add_floor(Floor floor, uint64_t room) {
  falls_ = floor.bytes < highest_ * (1 - fall_that_ends_growth) ? falls_ + 1 : 0;
  if (falls_ == floors_of_fall) {
    highest_passed_ = std::max(highest_passed_, std::exchange(highest_, 0));
    forecast_.reset();
  }
  highest_ = std::max(highest_, floor.bytes);
  for (size_t scale = 0;; ++scale) {
    if (scale == scales_.size()) scales_.emplace_back();
    std::deque<Floor>& floors = scales_[scale].floors;
    floors.push_back(floor);
    if (floors.size() > 4 * floors_in_quarter + 1) floors.pop_front();
    if (floors.size() == 4 * floors_in_quarter + 1) judge(scale, room);
    if (++scales_[scale].added % 2 != 0) return;
    floor.bytes = std::min(floor.bytes, floors.end()[-2].bytes);
  }
}

void MemoryTrend::judge(size_t scale, uint64_t room) {
  const auto quarter = [&](size_t count) { return scales_[scale].floors[count * floors_in_quarter]; };
  const double growth = quarter(4).bytes - quarter(0).bytes;
  if (forecast_ && scale == seen_by_ && growth <= 0 && falls_ == 0) forecast_.reset();
  if (forecast_ || growth <= 0 || quarter(4).bytes <= highest_passed_ ||
      static_cast<double>(room) > growth * most_room_per_growth)
    return;
  for (size_t count = 0; count < 4; ++count) {
    if (quarter(count + 1).bytes - quarter(count).bytes < growth * least_growth_of_quarter) return;
  }
  const std::chrono::duration<double> taken = std::max<Time>(quarter(4).at - quarter(0).at, pulse_period);
  forecast_ = {quarter(0).at, growth / taken.count(), room, is_of_allocator_};
  seen_by_ = scale;
}

void HardwareCheck::check_errors(Time at, const GpuState& gpu) {
  std::string text;
  if (gpu.uncorrected_errors) {
    const uint64_t first = first_errors_.emplace(gpu.uuid, *gpu.uncorrected_errors).first->second;
    if (*gpu.uncorrected_errors > first)
      text = "has had " + counted(*gpu.uncorrected_errors - first, "memory error") +
             " that it could not correct";
  }
  if (gpu.xids > 0 && text.empty()) text = fmt::format("has reported the error Xid {}", gpu.last_xid);
  if (gpu.is_lost) text = "has fallen off the bus";
  if (!text.empty() && !damage_) damage_ = {at, gpu.uuid, gpu.index, text};
}

void HardwareCheck::add(Time at, const std::vector<GpuState>& gpus) {
  for (const GpuState& gpu : gpus) check_errors(at, gpu);
  if (const auto slowed = std::ranges::find_if(gpus, is_slowed); slowed != gpus.end()) {
    last_slowed_ = at;
    const Time since = slowed_since_.value_or(at);
    slowed_since_ = since;
    if (!slowing_ && at - since >= shortest_slowing)
      slowing_ = {since, slowed->uuid, slowed->index, slowing_text(*slowed)};
    return;
  }
  slowed_since_.reset();
  if (slowing_ &&
      at - last_slowed_ >= recovery_time * (1 << std::min(slowings_, most_doublings_of_recovery))) {
    slowing_.reset();
    ++slowings_;
  }
}

}  // namespace gpu_profile
