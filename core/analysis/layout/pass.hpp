// The layout: which ranks are data, tensor, pipeline and expert parallel, and what each kind of group costs.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

extern const Pass layout_pass;

}  // namespace gpu_profile
