// Whether two series of steps differ by more than their own spread explains.
#pragma once

#include <span>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

enum class Noise : uint8_t {
  too_few_steps,
  within,
  // More than the calmer series ever varies, but in too few stretches to rule chance out, as with rare
  // stalls.
  rests_on_few_steps,
  beyond,
};

using StepMeasure = Time (*)(std::vector<Time> lengths);

// Cuts both series into stretches of about equal length, measures each stretch, and counts how many of all
// the ways to deal the stretches out to the two sides would differ as much. That assumes no distribution, so
// it holds for a long tail, and whole stretches allow for slow steps that come in bursts.
Noise noise_between(const std::vector<Time>& before, const std::vector<Time>& after, StepMeasure measure);

}  // namespace gpu_profile
