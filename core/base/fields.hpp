// Named values as one word that survives environments, shells, ssh and line protocols unquoted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/clock.hpp"

namespace gpu_profile {

using Fields = std::map<std::string, std::string>;

// "name:value+name:value", with every other character but letters, digits and "/._-" written as %XX.
std::string encode_fields(const Fields& fields);

// The reverse. Never fails: a part with no colon is left out.
Fields decode_fields(std::string_view text);

// The value of a field; empty if there is none.
std::string field(const Fields& fields, const std::string& name);

std::optional<int64_t> number_field(const Fields& fields, const std::string& name);

// A time written in nanoseconds. Nothing if it is absent, malformed or beyond `never`.
std::optional<Time> time_field(const Fields& fields, const std::string& name);

inline std::string to_field(Time time) {
  return std::to_string(time.count());
}

// The fields whose names start with `prefix`, less that prefix.
Fields fields_under(const Fields& fields, const std::string& prefix);

void add_fields_under(Fields& fields, const std::string& prefix, const Fields& added);

}  // namespace gpu_profile
