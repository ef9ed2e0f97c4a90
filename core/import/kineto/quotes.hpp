// Kineto writes names and arguments without escaping them. This finds out which quotes end strings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpu_profile::kineto {

// Whether `rest` goes on as a trace usually does after an event: with the next, or by closing their array.
bool follows_event(std::string_view rest);

struct Mended {
  std::string json;
  size_t length = 0;  // of the text that it stands for
};

enum class TracePart : uint8_t { event, header };

// The object at the start of `text`, with the quotes and backslashes inside its strings escaped. Nothing
// if it has another fault. The search takes its steps from `budget`, and gives up when that is spent.
std::optional<Mended> mend_quotes(std::string_view text, TracePart part, int64_t& budget);

}  // namespace gpu_profile::kineto
