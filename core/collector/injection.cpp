// The collector's entry points, which the CUDA driver and NVTX look up by name.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "core/collector/collector.hpp"
#include "core/collector/nvtx_events.hpp"
#include "core/collector/nvtx_handlers.hpp"
#include "core/collector/process_facts.hpp"
#include "core/os/self.hpp"

namespace gpu_profile {
namespace {

std::atomic<Collector*> collector{nullptr};

// Null in a process that has the variables of a profile, but not its session. NVTX may come before CUDA.
const Session* session() {
  static const Session* const found = []() -> const Session* {
    auto session = session_from_environment();
    if (!session) return nullptr;
    choose_tick_source();
    nvtx_recording = parse_settings(session->options).start_delay == Time(0);
    return new Session(std::move(*session));
  }();
  return found;
}

void finish_at_exit() {
  Collector* running = collector;
  if (running == nullptr) return;
  read_rank_variables();
  running->finish();
}

// The child has no recording thread, and CUDA does not work in it.
void abandon_in_child() {
  nvtx_recording = false;
  if (Collector* parents = collector.exchange(nullptr)) parents->abandon();
}

bool start_collector() {
  static std::atomic<bool> started{false};
  if (session() == nullptr || started.exchange(true)) return true;
  collector = new Collector(*session());
  ::pthread_atfork(nullptr, nullptr, abandon_in_child);
  // After CUPTI has registered its own handler, so that ours runs first.
  std::atexit(finish_at_exit);
  return true;
}

template <class Work>
int entry_point(Work work) noexcept {
  const int callers_errno = errno;
  bool done = false;
  try {
    done = work();
  } catch (const std::exception& error) {
    tell_user(std::string("this process is not profiled: ") + error.what());
  }
  errno = callers_errno;
  return done ? 1 : 0;
}

}  // namespace
}  // namespace gpu_profile

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// Always reports success: a failure here must not become one of cuInit.
int InitializeInjection() {
  gpu_profile::entry_point(gpu_profile::start_collector);
  return 1;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  using namespace gpu_profile;
  return entry_point([&] { return session() != nullptr && attach_nvtx(get_export_table); });
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* extension) {
  using namespace gpu_profile;
  return entry_point([&] { return session() != nullptr && attach_nvtx_extension(*extension); });
}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
