// What tells one build of a program or library from another: Frame::build_id.
#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

namespace gpu_profile::recording {

inline std::string build_id_text(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) text.append({digits[byte >> 4 & 15], digits[byte & 15]});
  return text;
}

// For a file that was linked without a build id.
inline std::string size_and_time_text(const struct stat& file) {
  return std::to_string(file.st_size) + "@" + std::to_string(file.st_mtim.tv_sec) + "." +
         std::to_string(file.st_mtim.tv_nsec);
}

}  // namespace gpu_profile::recording
