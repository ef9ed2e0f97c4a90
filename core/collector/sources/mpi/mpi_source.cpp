#include "core/collector/sources/mpi/mpi_source.hpp"

#include <utility>
#include <vector>

#include "core/collector/source_set.hpp"
#include "core/collector/sources/nvtx/nvtx_events.hpp"
#include "core/collector/sources/nvtx/nvtx_handlers.hpp"
#include "core/recording/facts.hpp"
#include "core/vendor/redirect.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

struct BlockingCall {
  const char* name;
  int communicator = -1;  // of a collective: which of its arguments that is
};

constexpr auto blocking_calls = std::to_array<BlockingCall>({{"MPI_Allgather", 6},
                                                             {"MPI_Allgatherv", 7},
                                                             {"MPI_Allreduce", 5},
                                                             {"MPI_Alltoall", 6},
                                                             {"MPI_Alltoallv", 8},
                                                             {"MPI_Alltoallw", 8},
                                                             {"MPI_Barrier", 0},
                                                             {"MPI_Bcast", 4},
                                                             {"MPI_Exscan", 5},
                                                             {"MPI_Gather", 7},
                                                             {"MPI_Gatherv", 8},
                                                             {"MPI_Neighbor_alltoall", 6},
                                                             {"MPI_Neighbor_alltoallv", 8},
                                                             {"MPI_Probe"},
                                                             {"MPI_Recv"},
                                                             {"MPI_Reduce", 6},
                                                             {"MPI_Reduce_scatter", 5},
                                                             {"MPI_Reduce_scatter_block", 5},
                                                             {"MPI_Scan", 5},
                                                             {"MPI_Scatter", 7},
                                                             {"MPI_Scatterv", 8},
                                                             {"MPI_Send"},
                                                             {"MPI_Sendrecv"},
                                                             {"MPI_Sendrecv_replace"},
                                                             {"MPI_Ssend"},
                                                             {"MPI_Wait"},
                                                             {"MPI_Waitall"},
                                                             {"MPI_Waitany"},
                                                             {"MPI_Waitsome"},
                                                             {"MPI_Win_fence"}});

// In every MPI, each argument of those calls is an integer or a pointer, and there are at most twelve.
// Passing on twelve words therefore passes on any of them, whatever its handles look like.
using Word = uintptr_t;
using MpiFunction = int(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

std::array<MpiFunction*, blocking_calls.size()> real_calls;
const NvtxDomain* mpi_domain;

// Tells communicators apart by their members. A handle is a word, or an int in its low half.
class Members {
 public:
  void bind(const VendorLibrary& mpi) {
    constexpr Word world_of_mpich = 0x44000000;
    void (*world_of_open_mpi)() = nullptr;
    // The program may have a copy of that object, which is then the one that counts.
    const auto program = VendorLibrary::program();
    const bool is_open_mpi = (program && program->bind("ompi_mpi_comm_world", world_of_open_mpi)) ||
                             mpi.bind("ompi_mpi_comm_world", world_of_open_mpi);
    ::dlerror();
    world_ = is_open_mpi ? reinterpret_cast<Word>(world_of_open_mpi) : world_of_mpich;
    // Asking an MPI of another kind about MPICH's handle would end the job.
    void (*mark_of_mpich)() = nullptr;
    if (!is_open_mpi && !mpi.bind("MPIR_Dup_fn", mark_of_mpich)) return;
    usable_ = mpi.bind("PMPI_Comm_size", size_) && mpi.bind("PMPI_Comm_group", group_) &&
              mpi.bind("PMPI_Group_translate_ranks", translate_) && mpi.bind("PMPI_Group_free", free_);
  }

  // A hash of its size and of the world's ranks of its first, second and last member; 0 if unknown.
  [[nodiscard]] uint64_t identify(Word communicator) const {
    std::array<int, 4> identity{};
    Word group = 0;
    Word everybody = 0;
    if (!usable_ || size_(communicator, &identity[3]) != 0 || group_(communicator, &group) != 0) return 0;
    const std::array<int, 3> members{0, std::min(1, identity[3] - 1), identity[3] - 1};
    if (group_(world_, &everybody) == 0) {
      translate_(group, members.size(), members.data(), everybody, identity.data());
      free_(&everybody);
    }
    free_(&group);
    return recording::checksum({reinterpret_cast<const char*>(&identity), sizeof identity});
  }

 private:
  Word world_ = 0;
  bool usable_ = false;
  int (*size_)(Word, int*) = nullptr;
  int (*group_)(Word, Word*) = nullptr;
  int (*translate_)(Word, int, const int*, Word, int*) = nullptr;
  int (*free_)(Word*) = nullptr;
};
Members members;

template <size_t index, class... Words>
int traced_call(Words... words) {
  constexpr BlockingCall call = blocking_calls[index];
  uint64_t communicator = 0;
  if constexpr (call.communicator >= 0)
    communicator = nvtx_recording ? members.identify(std::array{words...}[call.communicator]) : 0;
  push_own_range(mpi_domain, call.name, communicator);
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

// Whether the program has initialised MPI, now or earlier.
bool program_uses_mpi() {
  const auto mpi = mapped_mpi();
  int (*is_initialised)(int*) = nullptr;
  int flag = 0;
  return mpi && mpi->bind("PMPI_Initialized", is_initialised) && is_initialised(&flag) == 0 && flag != 0;
}

// Returns false if the program has loaded no MPI.
bool trace_mpi_calls() {
  const auto mpi = mapped_mpi();
  if (!mpi || !follow_nvtx_threads()) return false;
  members.bind(*mpi);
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
        profiling_names.emplace_back(std::string("P") + blocking_calls[index].name).c_str();
    MpiFunction* standard = nullptr;
    if (!mpi->bind(profiling_name, real_calls[index]) || !mpi->bind(blocking_calls[index].name, standard))
      continue;
    redirects.emplace_back(profiling_name, wrappers[index]);
    const auto first = VendorLibrary::find_exporting(blocking_calls[index].name);
    if (!first || first->path() == mpi->path())
      redirects.emplace_back(blocking_calls[index].name, wrappers[index]);
  }
  redirect_imports(redirects);
  return true;
}

// Its ranges start, stop and are drained with those of NVTX.
class MpiSource final : public Source {
 public:
  explicit MpiSource(Hub& hub)
      : recorder_(hub.recorder),
        uses_mpi_(program_uses_mpi()),
        is_traced_(hub.settings.mpi && hub.sources.may_trace() && trace_mpi_calls()) {}

  void look_at_program() override {
    if (program_uses_mpi()) uses_mpi_ = true;
  }

  void drain(const Drain& /*drain*/) override {
    if (recorder_.is_open() && uses_mpi_ && !std::exchange(is_noted_, true))
      recorder_.add_facts({{recording::fact::mpi, is_traced_ ? "traced" : "untraced"}});
  }

 private:
  Recorder& recorder_;
  std::atomic<bool> uses_mpi_;
  const bool is_traced_;
  bool is_noted_ = false;
};

}  // namespace

std::unique_ptr<Source> attach_mpi_source(Hub& hub) {
  return std::make_unique<MpiSource>(hub);
}

}  // namespace gpu_profile
