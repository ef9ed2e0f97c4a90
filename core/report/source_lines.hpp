// The lines of the user's own code that the page shows beside a stack.
#pragma once

#include "core/model/table.hpp"
#include "core/report/timeline/excerpt.hpp"

namespace gpu_profile {

// By file: whether it has `changed` since the job began, and some `lines` by their numbers. A file that
// cannot be read here is left out.
Json source_lines_json(const Summary& summary, const std::vector<Excerpt>& excerpts);

}  // namespace gpu_profile
