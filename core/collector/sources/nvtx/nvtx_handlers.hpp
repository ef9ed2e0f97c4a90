// Our implementation of the NVTX3 calls. It runs on the program's threads, and for each event takes
// no lock and allocates nothing, unless a trigger has to look at it.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/collector/sources/nccl/call_counts.hpp"
#include "core/recording/records.hpp"
#include "core/recording/ticks.hpp"
#include "core/vendor/nvtx_api.hpp"

namespace gpu_profile {

// Every shared object that uses NVTX has tables of its own, and brings them here once.
// Both return false if the tables are of a kind that we do not know.
bool install_nvtx_handlers(NvtxGetExportTableFunc_t get_export_table);
bool install_nvtx_extension_handlers(const nvtxExtModuleInfo_t& extension);

struct NvtxDomain;

// A range of the collector's own, on one of the program's threads. `communicator` may be 0. Returns its
// start.
recording::Ticks push_own_range(const NvtxDomain* domain, const char* name, uint64_t communicator);
void pop_own_range(const NvtxDomain* domain);
// One that ends now. Returns its start, which is `start` unless the thread has had a later event.
recording::Ticks record_own_range(const NvtxDomain* domain, const char* name, recording::Ticks start);
void store_mpi_message(const recording::MpiMessage& row);

// Before the first range. Returns false if threads cannot be followed to their end.
bool follow_nvtx_threads();

// A call of NCCL in a graph that the calling thread launches at `time`. It has no range.
void record_replayed_call(Ticks time, std::string_view name, const NcclArguments& call);

}  // namespace gpu_profile
