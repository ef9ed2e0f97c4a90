// The table of collectives: how long each kind waited for other ranks, and how fast it then moved data.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

// Collectives of one name and communicator size, whose bytes are within a factor of two.
struct CollectiveKind {
  std::string name;
  int size = 0;
  int magnitude = 0;

  auto operator<=>(const CollectiveKind&) const =
      default;  // NOLINT(modernize-use-nullptr): a fault of clang-tidy 14
  void serialize(auto& archive) { archive(name, size, magnitude); }
};

// Whole, whether compute hides them or not.
struct CollectiveTimes {
  uint64_t calls = 0, unmatched = 0, bytes = 0;
  Time total{0};
  // Of the matched ones.
  Time wait{0}, transfer{0};
  uint64_t bus_bytes = 0;

  CollectiveTimes& operator+=(const CollectiveTimes& added);
  void serialize(auto& archive) { archive(calls, unmatched, bytes, total, wait, transfer, bus_bytes); }
};

using CollectiveTotals = SumsBy<CollectiveKind, CollectiveTimes>;

extern const Pass collectives_pass;

}  // namespace gpu_profile
