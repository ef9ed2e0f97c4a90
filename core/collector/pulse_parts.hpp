// What the sources have for the next pulse.
#pragma once

#include "core/session/pulse.hpp"

namespace gpu_profile {

struct PulsedLook {
  PulsedSample sample;  // without the place of its stack
  PulsedStack stack;
};

// The steps and the looks are those since the sources were last asked.
struct PulseParts {
  Vitals vitals{};
  std::vector<PulsedStep> steps{};
  std::vector<PulsedLook> looks{};
};

}  // namespace gpu_profile
