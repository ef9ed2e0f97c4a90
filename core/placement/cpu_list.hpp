// Sets of CPUs, as sorted lists of their OS indices.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

namespace gpu_profile {

using CpuList = std::vector<int>;

inline CpuList both(const CpuList& left, const CpuList& right) {
  CpuList result;
  std::set_intersection(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(result));
  return result;
}

inline CpuList either(const CpuList& left, const CpuList& right) {
  CpuList result;
  std::set_union(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(result));
  return result;
}

inline CpuList without(const CpuList& all, const CpuList& removed) {
  CpuList result;
  std::set_difference(all.begin(), all.end(), removed.begin(), removed.end(), std::back_inserter(result));
  return result;
}

}  // namespace gpu_profile
