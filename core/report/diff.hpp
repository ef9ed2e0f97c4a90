// The difference between two profiles, as text and as JSON.
#pragma once

#include "core/analysis/difference/difference.hpp"

namespace gpu_profile {

struct NamedSummary {
  std::string folder;
  Summary summary;
};

std::string diff_text(const NamedSummary& before, const NamedSummary& after);
std::string diff_json(const NamedSummary& before, const NamedSummary& after);

}  // namespace gpu_profile
