// The pieces of JSON that several formats write.
#pragma once

#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

// Returns the text made printable, and in quotes.
std::string json_string(std::string_view text);

// Returns the members of an object, without its braces: "generation":2,"reason":"full"
std::string json_members(std::span<const Argument> arguments);

}  // namespace gpu_profile::exporting
