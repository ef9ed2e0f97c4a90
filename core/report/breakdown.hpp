// The parts of a GPU's time, as every text report names and orders them.
#pragma once

#include <array>

#include "core/analysis/figures.hpp"

namespace gpu_profile {

struct TimePart {
  const char* name;
  Time time;
  bool rare = false;

  [[nodiscard]] bool is_shown() const { return !rare || time > Time(0); }
};

// They add up to the span.
inline auto breakdown(const Figures& figures) {
  const Time in_mpi = figures.mpi_idle.value_or(Time(0));
  return std::array{TimePart{"compute", figures.compute}, TimePart{"communication", figures.exposed_comm()},
                    TimePart{"copies", figures.copy}, TimePart{"in MPI", in_mpi, true},
                    TimePart{"idle", figures.idle - in_mpi}};
}

}  // namespace gpu_profile
