// Reads what NCCL attaches to its NVTX ranges. The source records the communicators. A call's size and peer
// go back to the NVTX source, which records them with the call's range.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/collector/source.hpp"
#include "core/collector/sources/nccl/call_counts.hpp"
#include "core/vendor/nvtx_api.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_nccl_source(Hub& hub);

// Learns where a schema keeps the fields that we know by name. Their ids and layouts differ
// between NCCL's releases.
void register_nccl_schema(const nvtxPayloadSchemaAttr_t& schema);

// Reads the payloads of the NCCL function `call`, which point at its stack and are gone afterwards.
// A call that moves data is numbered and returned, unless it is captured into a graph; only the first of its
// kind locks or allocates. One that makes or ends a communicator is kept for the next drain.
std::optional<NcclArguments> read_nccl_payloads(std::string_view call,
                                                std::span<const nvtxPayloadData_t> payloads);

}  // namespace gpu_profile
