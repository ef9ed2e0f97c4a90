// Turns a trace's annotations, which are whole spans in no order, into pushes and pops.
#pragma once

#include <vector>

#include "core/recording/records.hpp"

namespace gpu_profile::kineto {

struct Annotation {
  int64_t start = 0, end = 0;
  uint32_t thread = 0;
  recording::Id domain = 0, name = 0;
};

// By thread, then time. Where two spans cross, the one that loses less by it is shortened.
std::vector<recording::RangeEdge> to_edges(std::vector<Annotation> annotations);

}  // namespace gpu_profile::kineto
