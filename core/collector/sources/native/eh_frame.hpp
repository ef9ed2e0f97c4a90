// Reads the unwind tables that compilers put into every module, also where they leave out frame pointers.
#pragma once

#include "core/collector/sources/native/frame_rule.hpp"

namespace gpu_profile::unwinding {

// The rule for the instruction at `address`, from the tables whose .eh_frame_hdr is mapped at `index`.
// Nothing if they do not cover it, or cannot be read or understood.
std::optional<FrameRule> find_frame_rule(uint64_t index, uint64_t address);

}  // namespace gpu_profile::unwinding
