// The names and shapes by which a secret is known.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpu_profile {

// Which values of a name are secrets.
enum class Secrecy : uint8_t {
  none,
  if_random,      // --dataset-key: only a value that no person would choose
  unless_switch,  // --hf-token: all but the likes of "true" and "1"
  always,         // --password
};

// `name` is that of an option, a variable, a JSON member or a header, in any style of spelling.
Secrecy secrecy_of(std::string_view name);

bool is_secret(Secrecy secrecy, std::string_view value);

// Whether it starts as the keys of a well-known service do, and goes on at random.
bool has_shape_of_key(std::string_view word);

}  // namespace gpu_profile
