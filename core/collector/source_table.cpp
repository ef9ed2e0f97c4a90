// The only file of the hub that knows which sources there are.
#include <array>

#include "core/collector/source.hpp"
#include "core/collector/sources/clocks/clocks_source.hpp"
#include "core/collector/sources/counters/counters_source.hpp"
#include "core/collector/sources/cupti/cupti_source.hpp"
#include "core/collector/sources/memory/memory_source.hpp"
#include "core/collector/sources/mpi/mpi_source.hpp"
#include "core/collector/sources/native/call_site_source.hpp"
#include "core/collector/sources/nccl/nccl_source.hpp"
#include "core/collector/sources/nvtx/nvtx_source.hpp"
#include "core/collector/sources/progress/progress_source.hpp"
#include "core/collector/sources/stacks/stacks_source.hpp"
#include "core/collector/sources/streams/streams_source.hpp"
#include "core/collector/sources/torch/torch_source.hpp"
#include "core/collector/sources/versions/versions_source.hpp"

namespace gpu_profile {

std::span<const SourceType> source_table() {
  // NCCL comes before CUPTI, which needs the rank that a communicator tells. CUPTI comes before the rest,
  // since its first record opens the recording, and the counters use the library that it has found.
  static constexpr std::array table{
      SourceType{"NCCL's communicators", "nccl-failed", attach_nccl_source},
      SourceType{"MPI calls", "mpi-failed", attach_mpi_source},
      SourceType{"GPU work", "cupti-failed", attach_cupti_source},
      SourceType{"steps and progress", "progress-failed", attach_progress_source},
      SourceType{"waits between streams", "streams-failed", attach_streams_source, silence_streams},
      SourceType{"call sites", "stacks-failed", attach_call_site_source, silence_call_sites},
      SourceType{"counters", "counters-failed", attach_counters_source},
      SourceType{"NVTX ranges, and NCCL and MPI calls", "nvtx-failed", attach_nvtx_source, silence_nvtx},
      SourceType{"stacks and thread states", "stacks-failed", attach_stacks_source},
      SourceType{"PyTorch's own ranges", "framework-failed", attach_torch_source, silence_torch},
      SourceType{"GPU memory", "memory-failed", attach_memory_source, silence_memory},
      SourceType{"GPU clocks", "clocks-failed", attach_clocks_source},
      SourceType{"versions", "versions-failed", attach_versions_source},
  };
  return table;
}

}  // namespace gpu_profile
