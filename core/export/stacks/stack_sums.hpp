// Sums a rank's host time, its GPU's idle time and its GPU work by stack. docs/export.md gives the rules.
#pragma once

#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

void tell_stack_sums(const Selection& selection, Sink& sink);

}  // namespace gpu_profile::exporting
