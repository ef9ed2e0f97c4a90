#include "core/collector/headroom.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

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

}  // namespace

std::string memory_limit_in_force() {
  for (const MemoryLimit& kind : memory_limits) {
    if (bytes_allowed(kind)) return kind.command;
  }
  return "";
}

std::optional<std::string> why_no_headroom() {
  // The collector maps up to 250 MB, most of it the stacks and malloc arenas of its two threads. The rest is
  // for what the program has yet to allocate.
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

}  // namespace gpu_profile
