// What page/watch.js draws: the alerts, and the steps of the whole run.
#pragma once

#include "core/analysis/watch/whole_run.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

Json whole_run_for_page(const Summary& summary);

}  // namespace gpu_profile
