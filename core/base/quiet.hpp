// A profile that nobody asked for adds nothing to the job's log until it has something to say.
#pragma once

#include <unistd.h>

#include <atomic>

#include "core/base/descriptor.hpp"

namespace gpu_profile {

// While it is set, tell_user and write_to_log do nothing.
inline std::atomic<bool> keeps_quiet{false};

inline void write_to_log(std::string_view text) {
  if (!keeps_quiet) write_all(STDERR_FILENO, text);
}

}  // namespace gpu_profile
