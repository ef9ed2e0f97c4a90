// The timeline's part of the page's data. page/timeline/held.ts reads it.
#pragma once

#include "core/model/table.hpp"
#include "core/report/timeline/excerpt.hpp"

namespace gpu_profile {

// `excerpts` are in any order.
Json timeline_json(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts);

}  // namespace gpu_profile
