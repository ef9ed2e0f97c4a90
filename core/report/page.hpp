// report.html: one file that needs no server and no network. Its sources are in page/.
#pragma once

#include "core/analysis/close_up.hpp"

namespace gpu_profile {

std::string report_page(const Summary& summary, const CloseUpPlan& plan,
                        const std::vector<CloseUp>& close_ups);

}  // namespace gpu_profile
