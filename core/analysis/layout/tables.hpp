// The tables of the layout: communication by kind of group, and the bubble of a pipeline.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

void add_layout_tables(const Summary& summary, Tables& tables);

}  // namespace gpu_profile
