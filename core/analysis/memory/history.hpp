// How full the GPUs were in each stretch of a program's time. All sizes are in bytes.
#pragma once

#include "core/analysis/memory/peaks.hpp"

namespace gpu_profile {

// Of about 500 stretches, most of which are in the steady time. Each is longer than 0.
std::vector<Time> edges_of_memory_history(const Program& program);

// The least and the most of some figure in one stretch.
struct ByteRange {
  uint64_t least = UINT64_MAX, most = 0;

  [[nodiscard]] bool is_known() const { return least <= most; }
  void widen(const ByteRange& other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }
  void serialize(auto& archive) { archive(least, most); }
};

// By stretch; empty if the figure is never known.
using ByteCurve = std::vector<ByteRange>;

// Follows one figure, which stays as it is between its changes.
class CurveMaker {
 public:
  explicit CurveMaker(const std::vector<Time>& edges) : edges_(&edges) {}

  // In the order of time. During `span` the figure was within `range`, and then it was `after`.
  void add(Interval span, ByteRange range, uint64_t after);
  void add(Time at, uint64_t bytes) { add({at, at}, {bytes, bytes}, bytes); }
  // The last figure holds until `end`.
  [[nodiscard]] ByteCurve until(Time end) const;

 private:
  void cover(Interval span, ByteRange range);

  const std::vector<Time>* edges_;
  ByteCurve curve_;
  std::optional<std::pair<Time, uint64_t>> standing_;  // since when, and what
};

struct GpuCurves {
  explicit GpuCurves(const std::vector<Time>& edges)
      : allocated(edges), reserved(edges), used(edges), blocks(edges) {}

  CurveMaker allocated, reserved, used;
  CurveMaker blocks;  // stands for `allocated` in a program that has no allocator of PyTorch's
};

// Of the fullest GPU of a rank.
struct RankHistory {
  Rank rank{};
  int attempt = 0;
  bool ran_out = false;
  uint64_t held = 0;  // at its peak
  ByteCurve allocated, reserved, used;

  // What MemoryPeaks::held is the peak of.
  [[nodiscard]] const ByteCurve& held_curve() const { return allocated.empty() ? used : allocated; }
  void serialize(auto& archive) { archive(rank, attempt, ran_out, held, allocated, reserved, used); }
};

// It is one of a job's steady totals, though it is of the program's whole span.
struct MemoryHistory {
  std::vector<RankHistory> fullest;  // a few: those that ran out, and then by their peaks
  ByteCurve others{};                // the range of the most that each other rank held
  uint64_t other_ranks = 0;

  MemoryHistory& operator+=(const MemoryHistory& added);
  void serialize(auto& archive) { archive(fullest, others, other_ranks); }
};

}  // namespace gpu_profile
