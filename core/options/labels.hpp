// The user's own notes on a profile: KEY=VALUE[,...].
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/fields.hpp"

namespace gpu_profile {

// A comma starts a new label only if KEY= follows it, outside quotes and brackets, so a value may be a list
// or a sentence. Secrets are left out. Nothing if `text` does not start with KEY=.
std::optional<Fields> parse_labels(std::string_view text);

// The labels of both, as a text that parse_labels reads. Where both have a key, the later one counts.
std::string merged_labels(std::string_view earlier, std::string_view later);

}  // namespace gpu_profile
