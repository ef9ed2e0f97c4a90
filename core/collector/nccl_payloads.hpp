// Reads what NCCL attaches to its NVTX ranges: communicators, sizes and peers.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/collector/nvtx_api.hpp"
#include "core/collector/nvtx_events.hpp"

namespace gpu_profile {

// Learns where a schema keeps the fields that we know by name. Their ids and layouts differ
// between NCCL's releases.
void register_nccl_schema(const nvtxPayloadSchemaAttr_t& schema);

// Reads the payloads of the NCCL function `call`, which point at its stack and are gone afterwards.
// A call that moves data is numbered and returned, with no lock or allocation. One that makes or
// ends a communicator is kept for take_communicators.
std::optional<NcclArguments> read_nccl_payloads(std::string_view call,
                                                std::span<const nvtxPayloadData_t> payloads);

std::vector<recording::Communicator> take_communicators();

}  // namespace gpu_profile
