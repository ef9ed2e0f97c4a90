// Says in words where some lines are.
#pragma once

#include "core/analysis/host/lines/lines.hpp"

namespace gpu_profile {

struct Place {
  // "at train.py:88 in step", "in torch.save, from train.py:141 in save"; empty if no line can be named.
  std::string words;
  std::optional<Where> where{};
  // The sum of the descriptions of those lines, or of the costliest one's if they are spread.
  LineDescription details{};
  bool is_one_line = false;
};

Place place_of(const Lines& lines, const LineBook& book);

// Of one stack. `callee` is the frame of a library to name beside the user's line.
std::string words_for(const PlacedStack& stack, std::optional<size_t> callee);

}  // namespace gpu_profile
