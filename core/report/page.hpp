// report.html: one file that needs no server and no network. Its sources are in page/.
#pragma once

#include "core/report/timeline/excerpt.hpp"

namespace gpu_profile {

std::string report_page(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts,
                        bool has_source);

}  // namespace gpu_profile
