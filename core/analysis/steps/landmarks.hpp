// Loops that are known by a kernel that ends each turn. Their turns may differ in any other way.
#pragma once

#include "core/analysis/steps/sequence.hpp"

namespace gpu_profile {

// From one update of the weights to the next.
std::optional<Loop> loop_of_optimizer(const Sequence& sequence);

// From one pick of a token, or of a class, to the next.
std::optional<Loop> loop_of_tokens(const Sequence& sequence);

// Where turns of different lengths follow a pattern, as those of a GAN do, makes one turn of each round.
void join_updates_in_pattern(const Sequence& sequence, Loop& loop);

}  // namespace gpu_profile
