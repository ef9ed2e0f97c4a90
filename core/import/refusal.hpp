// Why a file that was to be imported gives nothing.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace gpu_profile::importing {

// The text reads on from the file's name.
class Refusal : public std::runtime_error {
 public:
  enum class Cause : uint8_t {
    foreign,   // it is something else
    doubtful,  // it broke off before it showed what it is
    broken,    // it is a trace
  };
  Refusal(Cause why, const std::string& text) : std::runtime_error(text), cause(why) {}

  static Refusal beyond_limit(const std::string& what) {
    return {Cause::broken, "is beyond a limit: it has " + what + ". If it is not damaged, trace fewer steps"};
  }

  Cause cause;
};

}  // namespace gpu_profile::importing
