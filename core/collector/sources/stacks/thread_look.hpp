// What is seen of a thread in one look from the side.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/recording/records.hpp"

namespace gpu_profile {

// See recording::Frame. Its texts belong to the reader that made it, and last until that one's next look.
struct SeenFrame {
  std::string_view function, file;
  uint32_t line = 0;
  std::string_view build_id{};
  uint64_t address = 0;
};

// Where a thread that is blocked in the kernel will go on, as /proc/PID/task/TID/syscall tells.
struct BlockedAt {
  uint64_t stack_pointer = 0, instruction = 0;
};

}  // namespace gpu_profile
