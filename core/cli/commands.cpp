#include "core/cli/commands.hpp"

#include <unistd.h>

#include "core/os/descriptor.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {

std::vector<int> list_option(const std::string& option, const std::string& value) {
  auto numbers = parse_ranges(value);
  if (!numbers || numbers->empty())
    throw UsageError(option + "=" + value + " is not valid: it accepts a list such as 0,8-15");
  return *numbers;
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw_errno("cannot write the output");
}

}  // namespace gpu_profile
