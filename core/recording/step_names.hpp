// What the name of a range says about steps. The collector and the analysis have to agree on it.
#pragma once

#include "core/base/text.hpp"

namespace gpu_profile {

// Whether people give that name to a whole step.
inline bool sounds_like_step(std::string_view name) {
  const std::string lower = lower_case(name);
  return has_any(lower, {"step", "iter"}) &&
         !has_any(lower, {"epoch", "micro", "sub",  "optim", "sched",  "forward", "backward",
                          "fwd",   "bwd",   "load", "data",  "fetch",  "next",    "eval",
                          "valid", "val_",  "test", "warm",  "writer", "criteri", "aten::"});
}

}  // namespace gpu_profile
