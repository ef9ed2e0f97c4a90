#include "core/collector/headroom.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "core/os/descriptor.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {

std::optional<std::string> why_no_headroom() {
  // The collector maps up to 250 MB, most of it the stacks and malloc arenas of its two threads. The rest is
  // for what the program has yet to allocate.
  constexpr uint64_t headroom_mb = 1024;
  struct Limit {
    decltype(RLIMIT_AS) resource;
    size_t column;  // of /proc/self/statm, in pages
    const char* command;
  };
  for (const auto& [resource, column, command] :
       {Limit{RLIMIT_AS, 0, "ulimit -v"}, {RLIMIT_DATA, 5, "ulimit -d"}}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    std::vector<std::string> pages = split(read_small_file("/proc/self/statm"), ' ');
    pages.resize(column + 1);
    const uint64_t used =
        parse_number<uint64_t>(pages[column]).value_or(0) * static_cast<uint64_t>(::getpagesize());
    if (limit.rlim_cur >= used + (headroom_mb << 20)) continue;
    return std::string("Nothing is recorded: the limit of '") + command + "', " +
           std::to_string(limit.rlim_cur >> 20) + " MiB, leaves the process less than " +
           std::to_string(headroom_mb) +
           " MiB to spare, and the collector's memory could have made it fail. Raise that limit to get a "
           "profile.";
  }
  return std::nullopt;
}

}  // namespace gpu_profile
