// A stage of a pipeline that has more to compute than the others. One of a single rank is a straggler
// instead.
#pragma once

#include "core/analysis/stragglers/roles.hpp"

namespace gpu_profile {

std::optional<Finding> uneven_stages(const Roles& roles, const Program& program);

}  // namespace gpu_profile
