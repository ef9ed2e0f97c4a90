// Finds which of NCCL's calls were launched together, and the kernels that they were launched as.
#pragma once

#include <memory>

#include "core/model/arena.hpp"
#include "core/model/inventory.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

struct NcclKernel {
  Index launch = 0;
  uint16_t device = 0;
  bool finished = false;
  const std::string* operation = nullptr;  // by its name
  std::optional<GraphKernel> in_graph{};
};

// The calls between ncclGroupStart and ncclGroupEnd, or one outside any group.
struct NcclGroup {
  std::pmr::vector<NcclCall> calls;
  std::pmr::vector<NcclKernel> kernels{};  // in the order of their launches; there may be none
};

struct NcclGroups {
  std::unique_ptr<Arena> arena = std::make_unique<Arena>();  // of their calls and kernels
  std::map<Index, std::string> operations;                   // by configuration; the kernels point at these
  std::vector<NcclGroup> all;                                // without the calls that never have a kernel
};

// The timeline's calls of NCCL have to come by time.
NcclGroups find_nccl_groups(const Timeline& timeline, const ProcessInfo& process);

// Whether a kernel of that name can carry such a call. A kernel is named after one of its calls, if after
// any.
bool can_carry(const std::string& operation, const std::string& call);

}  // namespace gpu_profile
