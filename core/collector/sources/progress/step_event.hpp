// What the program's threads tell the recording thread, so that it can find their steps.
#pragma once

#include <array>
#include <string_view>

#include "core/recording/ticks.hpp"

namespace gpu_profile {

// An instant, and what the process had done by then.
struct StepMark {
  Time at{0};  // the recording thread works it out from the ticks
  Ticks ticks = 0;
  uint64_t launches = 0;
  Ticks waited = 0;
};

struct StepEvent {
  enum class Kind : uint8_t {
    given,   // a range that --gpu-profile-step names has ended
    update,  // an outermost Optimizer.step has
    range,   // another range has, in which work was launched
    collective,
    graph,
    communicator,  // only its size is told
  };
  static constexpr size_t longest_name = 64;
  static constexpr uint64_t uncounted = UINT64_MAX;

  Kind kind = Kind::range;
  uint8_t depth = 0;  // how many of the thread's ranges are around it
  uint8_t name_size = 0;
  bool drives = false;       // its thread launches a good part of the work
  bool is_replayed = false;  // the collective is in a graph
  uint32_t thread = 0;
  StepMark start{}, end{};        // only a range has a start
  uint64_t own_launches = 0;      // all that its thread has made
  uint64_t object = 0;            // the communicator, or the graph
  uint64_t sequence = uncounted;  // of the collective
  uint64_t bytes = 0;
  uint32_t size = 0;  // of the communicator; 0 if unknown
  std::array<char, longest_name> text{};

  [[nodiscard]] std::string_view name() const { return {text.data(), name_size}; }
  void set_name(std::string_view name) {
    name_size = static_cast<uint8_t>(name.copy(text.data(), text.size()));
  }
};

// Equal for names that differ only in their numbers, and never 0.
inline uint64_t stem_hash(std::string_view name) {
  constexpr uint64_t multiplier = 1099511628211;
  uint64_t hash = 1;
  for (const char letter : name.substr(0, StepEvent::longest_name)) {
    if (letter < '0' || letter > '9') hash = (hash ^ static_cast<unsigned char>(letter)) * multiplier;
  }
  return hash | 1;
}

// A name without a number at its end: "step" for "step 12".
inline std::string_view without_counter(std::string_view name) {
  if (name.empty() || name.back() < '0' || name.back() > '9') return name;
  const size_t last = name.find_last_not_of(" _-#:=,./", name.find_last_not_of("0123456789"));
  return name.find_last_not_of("0123456789") == std::string_view::npos ? name : name.substr(0, last + 1);
}

}  // namespace gpu_profile
