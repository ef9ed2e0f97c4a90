// Findings about how a program calls its collectives.
#pragma once

#include "core/analysis/communication/ledger.hpp"

namespace gpu_profile {

// The same gradients are reduced in every micro-batch.
std::optional<Finding> find_repeated_reduction(TransferLedger& ledger);

// Many small collectives could be a few large ones.
std::optional<Finding> find_small_collectives(TransferLedger& ledger);

// Gradients or weights travel while the GPU has nothing else to do, although it could compute.
std::optional<Finding> find_exposed_communication(TransferLedger& ledger);

}  // namespace gpu_profile
