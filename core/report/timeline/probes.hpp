// Chooses a typical instance of each finding: a rank, a step, and a healthy peer to put beside it.
#pragma once

#include "core/report/timeline/plan.hpp"

namespace gpu_profile {

// Each is of one of `ranks`, in one of `steps`. With `is_free`, a finding that is about one moment, such as a
// hang, may lie outside them. A finding that events do not show, such as one about memory, gets none.
std::vector<Probe> probes_of(const Summary& summary, const RankGroup& ranks, const Stretch& steps,
                             bool is_free);

// Of items with a `cost`, the one that holds the middle of their sum, from the cheapest up. Many that cost
// next to nothing do not make it a cheap one. `items` must not be empty.
template <class Item>
Item typical_by_cost(std::vector<Item> items) {
  std::ranges::stable_sort(items, {}, &Item::cost);
  Time left{0};
  for (const Item& item : items) left += item.cost;
  left /= 2;
  return *std::find_if(items.begin(), items.end() - 1,
                       [&](const Item& item) { return (left -= item.cost) <= Time(0); });
}

}  // namespace gpu_profile
