#include "core/collector/staying_off.hpp"

#include <sys/resource.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <vector>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/session/injection.hpp"
#include "core/vendor/redirect.hpp"

namespace gpu_profile {
namespace {

struct MemoryLimit {
  decltype(RLIMIT_AS) resource;
  size_t column;  // of /proc/self/statm, in pages
  const char* command;
};
constexpr std::array<MemoryLimit, 2> memory_limits{
    {{RLIMIT_AS, 0, "ulimit -v"}, {RLIMIT_DATA, 5, "ulimit -d"}}};

std::optional<uint64_t> bytes_allowed(const MemoryLimit& kind) {
  rlimit limit{};
  if (::getrlimit(kind.resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

// If CUPTI itself is initialising CUDA, the module that called CUPTI.
std::optional<std::string> cupti_client_on_stack() {
  std::vector<void*> frames;
  // A client of CUPTI is only a few frames above cuInit.
  constexpr size_t most_frames = 64;
  frames.reserve(most_frames);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* list) {
        auto& addresses = *static_cast<std::vector<void*>*>(list);
        addresses.push_back(reinterpret_cast<void*>(_Unwind_GetIP(context)));
        return addresses.size() < addresses.capacity() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  bool in_cupti = false;
  for (const void* frame : frames) {
    const std::string module = module_name(frame);
    if (in_cupti && !module.starts_with("libcupti") && !module.starts_with("libc.")) return module;
    in_cupti |= module.starts_with("libcupti");
  }
  return std::nullopt;
}

}  // namespace

std::string memory_limit_in_force() {
  for (const MemoryLimit& kind : memory_limits) {
    if (bytes_allowed(kind)) return kind.command;
  }
  return "";
}

std::optional<std::string> why_memory_is_too_tight() {
  // The collector maps up to 330 MB, most of it the stacks and malloc arenas of its three threads. The rest
  // is for what the program has yet to allocate.
  constexpr uint64_t headroom_mb = 1024;
  for (const MemoryLimit& kind : memory_limits) {
    const std::optional<uint64_t> limit = bytes_allowed(kind);
    if (!limit) continue;
    std::vector<std::string> pages = split(read_small_file("/proc/self/statm"), ' ');
    pages.resize(kind.column + 1);
    const uint64_t used =
        parse_number<uint64_t>(pages[kind.column]).value_or(0) * static_cast<uint64_t>(::getpagesize());
    if (*limit >= used + (headroom_mb << 20)) continue;
    return std::string("Nothing is recorded: the limit of '") + kind.command + "', " +
           std::to_string(*limit >> 20) + " MiB, leaves the process less than " +
           std::to_string(headroom_mb) +
           " MiB to spare, and the collector's memory could have made it fail. Raise that limit to get a "
           "profile.";
  }
  return std::nullopt;
}

std::optional<std::string> earlier_tool() {
  const auto injected = injected_tool(environment_variable);
  return injected ? injected : cupti_client_on_stack();
}

}  // namespace gpu_profile
