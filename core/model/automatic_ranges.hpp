// The ranges that PyTorch's emit_nvtx makes. Each has a name of its own, such as "aten::add, op_id = 71".
#pragma once

#include <algorithm>
#include <string>

#include "core/base/text.hpp"

namespace gpu_profile {

inline bool is_automatic_range(std::string_view name) {
  return has_any(name, {", op_id = ", ", seq = ", ", stashed seq = "});
}

inline std::string without_op_suffixes(std::string name) {
  name.erase(std::min(name.find(", input_op_ids = "), name.size()));
  for (const std::string_view key : {", op_id = ", ", seq = ", ", stashed seq = "}) {
    if (const size_t at = name.find(key); at != std::string::npos)
      name.erase(at, name.find_first_not_of("-0123456789", at + key.size()) - at);
  }
  return name;
}

// A name that all calls of the operator share, and that the two functions above treat like the first.
inline std::string without_op_numbers(std::string name) {
  return without_op_suffixes(std::move(name)) + ", op_id = -";
}

}  // namespace gpu_profile
