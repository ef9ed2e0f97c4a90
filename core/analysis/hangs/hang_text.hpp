// A hang, and its sentences.
#pragma once

#include "core/analysis/hangs/last_stacks.hpp"
#include "core/analysis/hangs/stalls.hpp"

namespace gpu_profile {

struct Hang {
  enum class Shape : uint8_t {
    absent,      // the culprits never entered the collective
    unseen,      // their recordings do not show that they did
    held_up,     // they entered it, and then died, or their GPUs never got that far
    differs,     // they made another call than the rest
    crossed,     // they wait in another collective
    unfinished,  // all entered it, and there is no culprit
    silent,      // no rank waits in any collective
  };
  Shape shape = Shape::silent;
  Stall stall;
  RankGroup culprits;
  const EnteredCall* instead = nullptr;  // where the first culprit waits, if `crossed`
  Time length{0}, end{0};
  std::string doubt;  // a sentence on why it may be no hang; empty if it is one
};

Finding hang_finding(const Hang& hang, const Inventory& inventory, const StandingBook& book);

}  // namespace gpu_profile
