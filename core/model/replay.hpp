// Which of a program's steps are replayed, and what the replay says of the program as a whole.
#pragma once

#include <optional>

#include "core/base/intervals.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {

struct ReplayedStep {
  Interval span;
  size_t number = 0;  // among all of the program's steps
  double weight = 0;  // how many steady steps it stands for; 0 if it only leads up to the next
  bool stalls = false;
  bool is_typical = false;  // one step is, and has the critical path
};

// Steps that follow each other with nothing between them.
using Stretch = std::vector<ReplayedStep>;

struct StepSample {
  std::vector<Stretch> stretches;
  size_t kernels_in_run = 1;  // up to this many are replayed as one
  bool is_whole = true;       // it has all the steady steps
};

// What one rank adds to the critical path in one range.
struct PathPart {
  Rank rank{};
  RangePath range;
  std::string what;    // "compute", "transfer", "copy" or "host"
  std::string reason;  // of the host's time; empty if it is not known
  Time length{0};

  void serialize(auto& archive) { archive(rank, range, what, reason, length); }
};

// Where the critical path runs at one time.
struct PathStretch {
  Rank rank{};
  std::string what;  // as in PathPart
  Interval span;

  void serialize(auto& archive) { archive(rank, what, span); }
};

struct CriticalPath {
  std::vector<PathPart> parts;         // longest first
  std::vector<PathStretch> stretches;  // in the order of time

  void serialize(auto& archive) { archive(parts, stretches); }
};

struct Replay {
  StepSample sample;
  size_t steps = 0, ranks = 0;  // that were replayed and measured
  Time recorded_step{0};        // their mean
  Time replayed_step{0};        // and the same with nothing changed
  std::optional<Time> ideal_step;
  std::string doubt;  // a sentence on why savings are missing, or nothing
  std::optional<size_t> typical_step;
  CriticalPath critical_path;  // of that step
};

}  // namespace gpu_profile
