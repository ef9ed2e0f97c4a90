// What the recordings show of why a rank computes for longer than a peer.
#pragma once

#include "core/analysis/stragglers/roles.hpp"

namespace gpu_profile {

// A cell of the grid in which one rank computes for longer than another.
struct SlowCell {
  const RankSummary *own = nullptr, *other = nullptr;
  size_t cell = 0;
};

// Whether something else is slowed about as much as the rank's computing is.
enum class Slowed : uint8_t { unknown, no, partly, yes };

// Ratios are less one: 0.2 is a fifth more.
struct CellEvidence {
  double slowdown = 0;
  double growth = 0;  // of the launches' threads, or of their number where they have no sizes
  bool has_sizes = true;
  bool shares_gpu = false;
  Slowed optimizer = Slowed::unknown;  // whose work does not depend on the batch
  double optimizer_slowdown = 0;
  Slowed partners = Slowed::unknown;  // the ranks that work on the same batch
};

CellEvidence weigh_cells(const std::vector<SlowCell>& cells, const Roles& roles);

// What NVML saw over all of a rank's work, beside a peer.
struct GaugeEvidence {
  bool is_known = false;
  double clock_slowdown = 0;  // 0 unless its clock is clearly lower
  bool is_protected = false;  // throttled by heat or by the hardware, and not just at its power limit
  bool has_guest = false;     // more processes use its GPU
  std::string text;           // empty if it was not held back
};

GaugeEvidence weigh_gauges(const RankSummary& own, const RankSummary& other);

}  // namespace gpu_profile
