// The GPUs' idle time in the steady steps, by the host's stack or else by its range: a flame graph's data.
//
// Places are named by a hash of their path, which is equal on all ranks. So trees merge on their way to the
// root, where each place arrives once, and a rank's own tree is only a few keys with their times.
#pragma once

#include "core/model/inventory.hpp"
#include "core/model/wire.hpp"

namespace gpu_profile {

struct IdlePlace {
  enum class Kind : uint8_t { own_frame, library_frame, range, reason, unknown };

  uint64_t parent = 0;
  Kind kind = Kind::unknown;
  Frame frame{};  // of what is no frame, only `function`, which is its name

  void serialize(auto& archive) { archive(parent, kind, frame); }
};

// By key. Time at a place that is no leaf is that of places below it which were too small to keep.
using IdleTimes = std::map<uint64_t, Time>;

struct RankIdle {
  IdleTimes times;
  uint64_t samples = 0;

  void serialize(auto& archive) { archive(times, samples); }
};

// It is one of a job's steady totals.
struct IdleTree {
  static constexpr uint64_t root = 0;

  bool has_stacks = false;  // else its places are ranges
  std::map<uint64_t, IdlePlace> places;
  IdleTimes sum;                                   // of all ranks
  std::map<std::pair<Rank, int>, RankIdle> ranks;  // by rank and attempt; the more there are, the coarser

  // The key of that place below `parent`, which is made if it is new.
  uint64_t place(uint64_t parent, IdlePlace::Kind kind, Frame frame);
  // Of a tree that has no rank yet.
  void set_rank(Rank rank, int attempt, RankIdle idle);

  // The time of each place with less than one of that many `parts` of the whole goes to its parent.
  [[nodiscard]] IdleTimes pruned(const IdleTimes& times, size_t parts) const;

  IdleTree& operator+=(const IdleTree& added);
  void serialize(auto& archive) { archive(has_stacks, places, sum, ranks); }

 private:
  void forget_unused_places();
};

}  // namespace gpu_profile
