// How a program's ranks divide its work among them.
#pragma once

#include "core/model/inventory.hpp"

namespace gpu_profile {

enum class GroupRole : uint8_t { data, tensor, pipeline, expert, unknown };

// Ranks that communicate with each other for one purpose.
struct LayoutGroup {
  GroupRole role = GroupRole::unknown;
  std::vector<Rank> ranks;              // a pipeline's in the order of its stages, and others sorted
  std::vector<uint64_t> communicators;  // see Collective::communicator
};

struct Layout {
  std::vector<LayoutGroup> groups;
  // The ranks that are meant to do the same work, each sorted: one set for each stage of a pipeline, in their
  // order. Empty if the program has no pipeline, or its stages are not known.
  std::vector<std::vector<Rank>> stages;
};

}  // namespace gpu_profile
