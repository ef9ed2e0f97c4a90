// Whether two series of kernels are parts of the same meetings, by their samples.
#pragma once

#include "core/analysis/collectives/series.hpp"

namespace gpu_profile {

struct SeriesFit {
  enum class Kind : uint8_t {
    none,
    overlaps,       // nearly all kernels run at the same time, as they do also where ranks share a GPU
    ends_together,  // and they end so, as the parts of one collective do
  };
  Kind kind = Kind::none;
  Time miss{0};       // the mean distance of their ends
  int64_t shift = 0;  // a kernel of the first series meets the one that is so many places later in the second

  [[nodiscard]] bool is_better_than(const SeriesFit& other) const {
    return kind != other.kind ? kind > other.kind : miss < other.miss;
  }
};

SeriesFit fit_of_series(const SeriesSample& first, const SeriesSample& second,
                        std::optional<Time> clock_error);

}  // namespace gpu_profile
