// Leaves secrets out of source code, where only a string or a comment can hold one.
#pragma once

#include <string>
#include <string_view>

namespace gpu_profile {

// `previous` is the line before, which may have the name of a string that stands on a line of its own.
std::string code_without_secrets(std::string_view previous, std::string_view line);

}  // namespace gpu_profile
