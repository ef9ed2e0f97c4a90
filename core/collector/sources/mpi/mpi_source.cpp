#include "core/collector/sources/mpi/mpi_source.hpp"

#include <tuple>
#include <utility>
#include <vector>

#include "core/collector/source_set.hpp"
#include "core/collector/sources/mpi/mpi_call.hpp"
#include "core/collector/sources/nvtx/nvtx_events.hpp"
#include "core/collector/sources/nvtx/nvtx_handlers.hpp"
#include "core/recording/facts.hpp"
#include "core/vendor/redirect.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

using MpiEntry = int(MpiWord, MpiWord, MpiWord, MpiWord, MpiWord, MpiWord, MpiWord, MpiWord, MpiWord, MpiWord,
                     MpiWord, MpiWord);

std::array<MpiEntry*, mpi_functions.size()> real_calls;
MpiTracing* mpi_tracing;
// That of the call which the thread is in, or which it left by an exception or a longjmp; else 0.
constinit thread_local uintptr_t outer_mpi_frame = 0;

[[gnu::noinline]] int trace_mpi_call(size_t index, MpiArguments arguments) {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // What MPI calls of its own is part of the outer call. The stack grows downwards.
  if (frame < outer_mpi_frame) return std::apply(real_calls[index], arguments);
  // A call that never returned has left its range open.
  if (std::exchange(outer_mpi_frame, frame) != 0) pop_own_range(mpi_tracing->domain);
  MpiCall call(*mpi_tracing, mpi_functions[index], arguments);
  const int result = std::apply(real_calls[index], arguments);
  call.end(result);
  outer_mpi_frame = 0;
  return result;
}

template <size_t index, class... Words>
int traced_call(Words... words) {
  return trace_mpi_call(index, {words...});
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
  mpi_tracing = new MpiTracing;
  mpi_tracing->library.bind(*mpi);
  mpi_tracing->domain = create_nvtx_domain(recording::mpi_domain_name);
  const auto wrappers = []<size_t... index>(std::index_sequence<index...>) {
    return std::array<MpiEntry*, sizeof...(index)>{traced_call<index>...};
  }
  (std::make_index_sequence<mpi_functions.size()>());

  std::vector<Redirect> redirects;
  std::vector<std::string> profiling_names;
  profiling_names.reserve(mpi_functions.size());
  for (size_t index = 0; index < mpi_functions.size(); ++index) {
    // A tool of the program's own that wraps MPI keeps its calls, and ours then wrap what it calls:
    // both it and the Fortran bindings go on through the PMPI names.
    const char* profiling_name =
        profiling_names.emplace_back(std::string("P") + mpi_functions[index].name).c_str();
    MpiEntry* standard = nullptr;
    if (!mpi->bind(profiling_name, real_calls[index]) || !mpi->bind(mpi_functions[index].name, standard))
      continue;
    redirects.emplace_back(profiling_name, wrappers[index]);
    const auto first = VendorLibrary::find_exporting(mpi_functions[index].name);
    if (!first || first->path() == mpi->path())
      redirects.emplace_back(mpi_functions[index].name, wrappers[index]);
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
