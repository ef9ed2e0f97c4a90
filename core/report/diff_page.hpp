// The difference between two profiles, as one page that needs no network.
#pragma once

#include "core/report/diff.hpp"

namespace gpu_profile {

std::string diff_page(const ProfileComparison& comparison);

}  // namespace gpu_profile
