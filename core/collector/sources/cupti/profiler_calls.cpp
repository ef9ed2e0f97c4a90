#include "core/collector/sources/cupti/profiler_calls.hpp"

#include <cerrno>
#include <tuple>

#include "core/collector/driver_calls.hpp"
#include "core/collector/process_facts.hpp"
#include "core/collector/program_triggers.hpp"

namespace gpu_profile {
namespace {

bool profiler_starts = false, profiler_stops = false, has_profiler_hooks = false;

struct ProfilerFunction {
  const char* name;
  const bool* is_heeded;
  void (*raise)();
};

constexpr auto profiler_functions = std::to_array<ProfilerFunction>({
    {"cuProfilerStart", &profiler_starts, [] { program_triggers->start_when_tracing(); }},
    {"cuProfilerStop", &profiler_stops, [] { program_triggers->stop(ticks_now()); }},
    // CUPTI sees each turn of a graph's loop only if it had traced before that graph was made.
    {"cuGraphConditionalHandleCreate", &profiler_starts, [] { program_triggers->trace_while_waiting(); }},
});

int call_profiler_function(const ProfilerFunction& function, DriverFunction* real, const DriverWords& words) {
  const int callers_errno = errno;
  try {
    if (*function.is_heeded) function.raise();
  } catch (const std::exception&) {
    // The trigger is missed, and the program goes on.
  }
  errno = callers_errno;
  return std::apply(real, words);
}

}  // namespace

void hook_profiler_calls(const Settings& settings, bool can_begin_late) {
  profiler_starts = settings.start.kind == Trigger::Kind::profiler_api;
  profiler_stops = settings.stop.kind == Trigger::Kind::profiler_api;
  has_profiler_hooks =
      (profiler_starts || profiler_stops) && add_driver_hooks<profiler_functions, call_profiler_function>();
  if (has_profiler_hooks && profiler_starts && can_begin_late &&
      (settings.start.on_all_ranks || !has_other_ranks()))
    program_triggers->await_own_start();
}

void note_traced_profiler_call(bool starts, Ticks time) {
  if (has_profiler_hooks) return;
  if (starts && profiler_starts) program_triggers->start(time);
  if (!starts && profiler_stops) program_triggers->stop(time);
}

}  // namespace gpu_profile
