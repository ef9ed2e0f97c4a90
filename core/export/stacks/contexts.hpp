// Which slices each of a rank's threads is inside, over time: its ranges, operators and calls, as one tree.
#pragma once

#include "core/analysis/ranges/range_tree.hpp"

namespace gpu_profile::exporting {

struct SliceContexts {
  // All slices of one name, with any counter in it folded, within slices that have that too.
  struct Node {
    Index parent = 0;
    std::string name;
    Category category = Category::nvtx_range;
    Index stack = 0;  // in Timeline::stacks: of the innermost operator that has one

    [[nodiscard]] bool is_range() const {
      return category == Category::nvtx_range || category == Category::framework_range;
    }
  };
  static constexpr Index outside = 0;

  std::vector<Node> nodes{Node()};
  std::vector<InnermostRanges> innermost;  // by thread; they give a node, or no_index
  std::vector<Interval> lives;             // by thread: from its first slice to its last
  std::vector<Index> around_call;          // by CUDA call
};

// What a helper thread does lies within the ranges of the thread that waits for it, as `waiters` has them.
SliceContexts find_contexts(const Timeline& timeline, const std::vector<Index>& waiters);

}  // namespace gpu_profile::exporting
