// Reads what NCCL attaches to its NVTX ranges. The source records the communicators. A call's size and peer
// go back to the NVTX source, which records them with the call's range.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/collector/source.hpp"
#include "core/vendor/nvtx_api.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_nccl_source(Hub& hub);

struct NcclArguments {
  uint64_t communicator;
  uint64_t sequence;
  uint64_t bytes;
  int32_t peer;
  int32_t root;
};

// Learns where a schema keeps the fields that we know by name. Their ids and layouts differ
// between NCCL's releases.
void register_nccl_schema(const nvtxPayloadSchemaAttr_t& schema);

// Reads the payloads of the NCCL function `call`, which point at its stack and are gone afterwards.
// A call that moves data is numbered and returned, with no lock or allocation. One that makes or
// ends a communicator is kept for the next drain.
std::optional<NcclArguments> read_nccl_payloads(std::string_view call,
                                                std::span<const nvtxPayloadData_t> payloads);

}  // namespace gpu_profile
