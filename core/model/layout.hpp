// How a program's ranks divide its work among them.
#pragma once

#include <map>
#include <set>

#include "core/model/inventory.hpp"

namespace gpu_profile {

enum class GroupRole : uint8_t { data, tensor, pipeline, expert, unknown };

// Ranks that communicate with each other for one purpose.
struct LayoutGroup {
  GroupRole role = GroupRole::unknown;
  std::vector<Rank> ranks{};              // a pipeline's in the order of its stages, and others sorted
  std::vector<uint64_t> communicators{};  // see Collective::communicator
  int size = 0;  // more than `ranks` has if some have no recording; 0 if it is not known
  // Of a pipeline: in each step, and on each rank.
  std::optional<int> micro_batches{}, virtual_stages{};
};

struct Layout {
  std::vector<LayoutGroup> groups;  // by role, then ranks
  // The ranks that are meant to do the same work, each sorted: one set for each stage of a pipeline, in their
  // order. Empty if the program has no pipeline, or its stages are not known.
  std::vector<std::vector<Rank>> stages;
  // By communicator and what it is used for; see role_in, in core/analysis/layout/groups.hpp.
  std::map<std::pair<uint64_t, uint8_t>, GroupRole> roles{};
  std::set<uint64_t> between_stages{};  // the communicators whose collectives join several stages
};

// "data", as JSON has it.
const char* role_name(GroupRole role);

// "4 data x 2 pipeline", for a program of that many ranks. Empty if no role is known.
std::string layout_text(const Layout& layout, int ranks);

}  // namespace gpu_profile
