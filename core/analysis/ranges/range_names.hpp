// Folds the counters in range names, so that "iteration12" and "iteration13" are one row.
#pragma once

#include "core/model/automatic_ranges.hpp"
#include "core/model/timeline.hpp"
#include "core/recording/step_names.hpp"

namespace gpu_profile {

// By the index of each name that a range of the program has; empty for other names.
// Numbered names that each recur, as "layer1" and "layer2" do, stay apart.
std::vector<std::string> fold_range_names(const Timeline& timeline, Category category = Category::nvtx_range);

// Whether the name is one that a server may give to its waiting for work.
bool sounds_like_waiting(std::string_view name);

}  // namespace gpu_profile
