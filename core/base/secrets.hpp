// Leaves passwords, tokens and keys out of what a user typed, since profiles get passed around.
// It goes by names and shapes, so it misses a secret that has neither. docs/security.md has the rules.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpu_profile {

// What stands in the place of a secret. It needs no quotes in a shell.
inline constexpr std::string_view redacted = "REDACTED";

// Of free text, such as a line of a shell, of Python or of JSON, or a URL.
std::string without_secrets(std::string_view text);

// Of a value that was given under that name.
std::string without_secrets(std::string_view name, std::string_view value);

// Of a command line. What lies beyond `most_bytes` is cut off, and "..." stands for it.
std::vector<std::string> command_without_secrets(const std::vector<std::string>& words, size_t most_bytes);

}  // namespace gpu_profile
