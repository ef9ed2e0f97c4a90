// The parts of a GPU's time, as every text report names and orders them.
#pragma once

#include <array>

#include "core/analysis/figures.hpp"

namespace gpu_profile {

struct TimePart {
  const char* name;
  Time time;
};

// They add up to the span.
inline auto breakdown(const Figures& figures) {
  return std::array{TimePart{"compute", figures.compute}, TimePart{"communication", figures.exposed_comm()},
                    TimePart{"copies", figures.copy}, TimePart{"idle", figures.idle}};
}

}  // namespace gpu_profile
