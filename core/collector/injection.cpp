// The collector's entry points, which the CUDA driver and NVTX look up by name.
#include "core/base/self.hpp"
#include "core/collector/exit_hooks.hpp"
#include "core/collector/headroom.hpp"
#include "core/collector/nvtx_events.hpp"
#include "core/collector/nvtx_handlers.hpp"

namespace gpu_profile {
namespace {

// Why the collector stays off, if it does. Decided once, at the first call of NVTX or CUDA.
const std::optional<std::string>& lack_of_headroom() {
  static const auto& reason = *new std::optional(why_no_headroom());
  return reason;
}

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
    if (lack_of_headroom()) return new Session(std::move(*session));
    // Never freed: threads of the program call NVTX until the very end.
    nvtx_pool.use(*new EventPool::Storage);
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

bool takes_nvtx() {
  return session() != nullptr && !lack_of_headroom();
}

void stay_off(const std::string& reason) {
  nvtx_recording = false;
  AgentLink agent(*session());
  agent.update();
  if (!agent.tell_problem({"memory-limit", reason})) tell_user(reason);
}

bool start_collector() {
  static std::atomic<bool> started{false};
  if (session() == nullptr || started.exchange(true)) return true;
  if (const auto reason = lack_of_headroom() ? lack_of_headroom() : why_no_headroom()) {
    stay_off(*reason);
    return true;
  }
  auto* collector = new Collector(*session());
  collector->start();
  running_collector = collector;
  if (range_triggers != nullptr) {
    range_triggers->on_start = [] {
      if (Collector* running = running_collector) running->start_tracing_now();
    };
  }
  hook_exits();
  const Settings settings = parse_settings(session()->options);
  if (settings.start.kind == Trigger::Kind::profiler_api || settings.stop.kind == Trigger::Kind::profiler_api)
    hook_profiler_stop();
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
  return entry_point([&] { return takes_nvtx() && attach_nvtx(get_export_table); });
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* extension) {
  using namespace gpu_profile;
  return entry_point([&] { return takes_nvtx() && attach_nvtx_extension(*extension); });
}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
