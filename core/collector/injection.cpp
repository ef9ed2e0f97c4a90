// The collector's entry points, which the CUDA driver and NVTX look up by name.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "core/collector/collector.hpp"
#include "core/collector/nvtx_events.hpp"
#include "core/collector/nvtx_handlers.hpp"
#include "core/collector/redirect.hpp"
#include "core/os/self.hpp"

namespace gpu_profile {
namespace {

std::atomic<Collector*> collector{nullptr};
pid_t collectors_process = 0;

// Some launchers save their environment in a file, from which it reaches later jobs.
bool is_of_another_job(const Session& session) {
  const auto job = environment_variable("SLURM_JOB_ID");
  return job && !session.job.empty() && *job != session.job && !environment_variable("SLURM_HET_SIZE");
}

// Null in a process that has the variables of a profile, but not its session. NVTX may come before CUDA.
const Session* session() {
  static const Session* const found = []() -> const Session* {
    auto session = session_from_environment();
    if (!session || is_of_another_job(*session)) return nullptr;
    choose_tick_source();
    const Settings settings = parse_settings(session->options);
    if (settings.start.by_program() || settings.stop.by_program())
      program_triggers = new ProgramTriggers(settings);
    if (settings.start.kind == Trigger::Kind::range || settings.stop.kind == Trigger::Kind::range)
      range_triggers = program_triggers;
    nvtx_recording = settings.start.is_launch() || settings.start.by_program();
    return new Session(std::move(*session));
  }();
  return found;
}

void finish_at_exit() {
  Collector* running = collector;
  if (running == nullptr) return;
  running->look_at_program();
  running->finish();
}

// Forked Python workers end this way, past the exit handlers. The child of a vfork shares our
// memory but not our thread, and the caller may be a signal handler, so this only waits.
[[noreturn]] void finish_and_exit(int status) {
  if (Collector* running = collector; running != nullptr && ::getpid() == collectors_process)
    running->finish();
  ::_exit(status);
}

// The child has no recording thread, and CUDA does not work in it.
void abandon_in_child() {
  nvtx_recording = false;
  if (Collector* parents = collector.exchange(nullptr)) parents->abandon();
}

bool start_collector() {
  static std::atomic<bool> started{false};
  if (session() == nullptr || started.exchange(true)) return true;
  collectors_process = ::getpid();
  collector = new Collector(*session());
  if (range_triggers != nullptr) {
    range_triggers->on_start = [] {
      if (Collector* running = collector) running->start_tracing_now();
    };
  }
  redirect_imports(std::array{Redirect("_exit", finish_and_exit), Redirect("_Exit", finish_and_exit)});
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
