// The one walk through a rank's events that all exports share.
#pragma once

#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

// Tells the sink what is selected, and then finishes it. `step_glob` names the range that is a step.
void walk(const Selection& selection, const std::optional<std::string>& step_glob, Sink& sink);

}  // namespace gpu_profile::exporting
