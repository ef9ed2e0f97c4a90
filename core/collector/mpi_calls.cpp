#include "core/collector/mpi_calls.hpp"

#include <utility>
#include <vector>

#include "core/collector/nvtx_events.hpp"
#include "core/collector/nvtx_handlers.hpp"
#include "core/collector/redirect.hpp"
#include "core/collector/vendor_library.hpp"

namespace gpu_profile {
namespace {

constexpr std::array blocking_calls{"MPI_Allgather",
                                    "MPI_Allgatherv",
                                    "MPI_Allreduce",
                                    "MPI_Alltoall",
                                    "MPI_Alltoallv",
                                    "MPI_Alltoallw",
                                    "MPI_Barrier",
                                    "MPI_Bcast",
                                    "MPI_Exscan",
                                    "MPI_Gather",
                                    "MPI_Gatherv",
                                    "MPI_Neighbor_alltoall",
                                    "MPI_Neighbor_alltoallv",
                                    "MPI_Probe",
                                    "MPI_Recv",
                                    "MPI_Reduce",
                                    "MPI_Reduce_scatter",
                                    "MPI_Reduce_scatter_block",
                                    "MPI_Scan",
                                    "MPI_Scatter",
                                    "MPI_Scatterv",
                                    "MPI_Send",
                                    "MPI_Sendrecv",
                                    "MPI_Sendrecv_replace",
                                    "MPI_Ssend",
                                    "MPI_Wait",
                                    "MPI_Waitall",
                                    "MPI_Waitany",
                                    "MPI_Waitsome",
                                    "MPI_Win_fence"};

// In every MPI, each argument of those calls is an integer or a pointer, and there are at most twelve.
// Passing on twelve words therefore passes on any of them, whatever its handles look like.
using Word = uintptr_t;
using MpiFunction = int(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

std::array<MpiFunction*, blocking_calls.size()> real_calls;
const NvtxDomain* mpi_domain;

template <size_t index, class... Words>
int traced_call(Words... words) {
  push_own_range(mpi_domain, blocking_calls[index]);
  const int result = real_calls[index](words...);
  pop_own_range(mpi_domain);
  return result;
}

std::optional<VendorLibrary> mapped_mpi() {
  for (const char* name : {"libmpi.so.40", "libmpi.so.80", "libmpi.so.12", "libmpich.so.12"}) {
    if (auto library = VendorLibrary::find_mapped(name)) return library;
  }
  return VendorLibrary::find_exporting("PMPI_Init");
}

}  // namespace

bool program_uses_mpi() {
  const auto mpi = mapped_mpi();
  int (*is_initialised)(int*) = nullptr;
  int flag = 0;
  return mpi && mpi->bind("PMPI_Initialized", is_initialised) && is_initialised(&flag) == 0 && flag != 0;
}

bool trace_mpi_calls() {
  const auto mpi = mapped_mpi();
  if (!mpi || !prepare_nvtx()) return false;
  mpi_domain = create_nvtx_domain(recording::mpi_domain_name);
  const auto wrappers = []<size_t... index>(std::index_sequence<index...>) {
    return std::array<MpiFunction*, sizeof...(index)>{traced_call<index>...};
  }
  (std::make_index_sequence<blocking_calls.size()>());

  std::vector<Redirect> redirects;
  std::vector<std::string> profiling_names;
  profiling_names.reserve(blocking_calls.size());
  for (size_t index = 0; index < blocking_calls.size(); ++index) {
    // A tool of the program's own that wraps MPI keeps its calls, and ours then wrap what it calls:
    // both it and the Fortran bindings go on through the PMPI names.
    const char* profiling_name =
        profiling_names.emplace_back(std::string("P") + blocking_calls[index]).c_str();
    MpiFunction* standard = nullptr;
    if (!mpi->bind(profiling_name, real_calls[index]) || !mpi->bind(blocking_calls[index], standard))
      continue;
    redirects.emplace_back(profiling_name, wrappers[index]);
    const auto first = VendorLibrary::find_exporting(blocking_calls[index]);
    if (!first || first->path() == mpi->path())
      redirects.emplace_back(blocking_calls[index], wrappers[index]);
  }
  redirect_imports(redirects);
  return true;
}

}  // namespace gpu_profile
