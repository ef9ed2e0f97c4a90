#include "core/collector/pulse_maker.hpp"

#include <algorithm>
#include <utility>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// A message has 72 KB. The steps take up to 26 KB of it, and the samples and the vitals up to 14 KB.
constexpr size_t most_bytes_of_new_stacks = 30 << 10, most_bytes_of_frames = most_bytes_of_new_stacks / 2;
constexpr size_t most_pulsed_gpus = 16;
constexpr size_t longest_pulsed_text = 400;
// For its numbers.
constexpr size_t bytes_beside_frame_texts = 48;

size_t bytes_in_message(const KeptFrame& frame) {
  size_t bytes = bytes_beside_frame_texts;
  for (const std::string* text : {&frame.function, &frame.file, &frame.build_id}) {
    for (const char letter : *text) {
      const bool is_plain = (letter >= '-' && letter <= '9') || (letter >= 'A' && letter <= 'Z') ||
                            (letter >= 'a' && letter <= 'z') || letter == '_';
      bytes += is_plain ? 1 : 3;
    }
  }
  return bytes;
}

// The user's code may be at either end, so a deep stack loses its middle. Returns the bytes of the rest.
size_t fit_frames(std::vector<KeptFrame>& frames) {
  size_t bytes = 0;
  for (KeptFrame& frame : frames) {
    for (std::string* text : {&frame.function, &frame.file, &frame.build_id})
      *text = abridged(std::move(*text), longest_pulsed_text);
    bytes += bytes_in_message(frame);
  }
  while (bytes > most_bytes_of_frames) {
    const auto middle = frames.begin() + std::ssize(frames) / 2;
    bytes -= bytes_in_message(*middle);
    frames.erase(middle);
  }
  return bytes;
}

uint64_t hash_of_stack(const PulsedStack& stack) {
  constexpr uint64_t multiplier = 0x9e3779b97f4a7c15;
  uint64_t hash = stack.python.size();
  for (const std::vector<KeptFrame>* frames : {&stack.python, &stack.native}) {
    for (const KeptFrame& frame : *frames) {
      const std::hash<std::string> hash_of;
      for (const uint64_t part :
           {hash_of(frame.function), hash_of(frame.file), uint64_t{frame.line}, frame.address})
        hash = (hash ^ hash >> 32 ^ part) * multiplier;
    }
  }
  return hash;
}

}  // namespace

void PulseMaker::beat(Time now, PulseParts parts, const std::function<bool(const Pulse&)>& send) {
  if (std::exchange(numbering_, parts.vitals.numbering) != parts.vitals.numbering) steps_.clear();
  steps_.insert(steps_.end(), parts.steps.begin(), parts.steps.end());
  if (steps_.size() > most_steps) merge_steps();
  std::ranges::move(parts.looks, std::back_inserter(looks_));
  while (looks_.size() > most_looks) looks_.pop_front();
  if (std::optional<AllocatorTotals>& totals = parts.vitals.allocator; totals && allocator_) {
    totals->lowest = std::min(totals->lowest, allocator_->lowest);
    totals->highest = std::max(totals->highest, allocator_->highest);
  }
  allocator_ = parts.vitals.allocator;
  parts.vitals.gpus.resize(std::min(parts.vitals.gpus.size(), most_pulsed_gpus));

  Pulse pulse{now, std::move(parts.vitals), steps_};
  const size_t looks = add_looks(pulse);
  if (!send(pulse)) {
    // The agent lacks the new stacks, and may not have forgotten the old ones.
    if (pulse.forgets_stacks) places_.clear();
    std::erase_if(places_, [&, known = places_.size() - std::min(places_.size(), pulse.new_stacks.size())](
                               const auto& entry) { return entry.second >= known; });
    return;
  }
  allocator_.reset();
  steps_.clear();
  looks_.erase(looks_.begin(), looks_.begin() + static_cast<ptrdiff_t>(looks));
}

// Short steps are merged first, so that a stall stays one step.
void PulseMaker::merge_steps() {
  Time all{0};
  for (const PulsedStep& step : steps_) all += step.length;
  const Time longest = all / static_cast<int64_t>(most_steps / 2 - 1);
  std::vector<PulsedStep> merged;
  for (const PulsedStep& step : steps_) {
    if (merged.empty() || merged.back().length + step.length > longest ||
        merged.back().count > UINT32_MAX - step.count) {
      merged.push_back(step);
      continue;
    }
    PulsedStep& sum = merged.back();
    sum = {sum.number,
           sum.count + step.count,
           step.end,
           sum.length + step.length,
           sum.waited + step.waited,
           sum.launches + step.launches,
           sum.is_traced || step.is_traced,
           step.first,
           step.last};
  }
  steps_ = std::move(merged);
}

size_t PulseMaker::add_looks(Pulse& pulse) {
  if (places_.size() + looks_.size() > Pulse::most_stacks) places_.clear();
  pulse.forgets_stacks = places_.empty();
  size_t bytes = 0;
  for (const PulsedLook& look : looks_) {
    const uint64_t hash = hash_of_stack(look.stack);
    if (!places_.contains(hash)) {
      PulsedStack stack = look.stack;
      bytes += fit_frames(stack.python) + fit_frames(stack.native);
      if (bytes > most_bytes_of_new_stacks) break;
      places_.emplace(hash, static_cast<uint32_t>(places_.size()));
      pulse.new_stacks.push_back(std::move(stack));
    }
    pulse.samples.emplace_back(look.sample).stack = places_.at(hash);
  }
  return pulse.samples.size();
}

}  // namespace gpu_profile
