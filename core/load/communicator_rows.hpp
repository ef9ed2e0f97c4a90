// What one process's recording says of its NCCL communicators.
#pragma once

#include "core/model/inventory.hpp"

namespace gpu_profile {

// Only a damaged file tells of a larger one.
inline constexpr int largest_real_communicator = 1 << 20;

// Each member once, from the rows that say most: those of its making, else of its end, else of its use.
std::vector<CommunicatorInfo> communicators_in(const std::vector<recording::Communicator>& rows);

}  // namespace gpu_profile
