// Findings about groups whose large messages travel slowly.
#pragma once

#include "core/analysis/communication/ledger.hpp"

namespace gpu_profile {

// Against other groups of the same role and size, and then against the links of their GPUs.
void find_low_bandwidth(const Judged& judged, TransferLedger& ledger, Findings& findings);

}  // namespace gpu_profile
