// The system that this process runs on, for a bug report.
#pragma once

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {

// "Ubuntu 24.04.2 LTS, aarch64, Linux 6.8.0-1029-nvidia-64k, glibc 2.39"
inline std::string system_text() {
  constexpr std::string_view key = "PRETTY_NAME=";
  std::string name = "an unnamed system";
  for (const std::string& line : split(read_small_file("/etc/os-release"), '\n')) {
    if (line.starts_with(key)) name = line.substr(key.size());
  }
  std::erase(name, '"');
  utsname kernel{};
  ::uname(&kernel);
  return name + ", " + &kernel.machine[0] + ", Linux " + &kernel.release[0] + ", glibc " +
         ::gnu_get_libc_version();
}

}  // namespace gpu_profile
