// A straggler, and its sentences.
#pragma once

#include "core/analysis/host/lines/lines.hpp"
#include "core/analysis/pass.hpp"
#include "core/analysis/stragglers/lag.hpp"

namespace gpu_profile {

// Its times are sums over the grid's compared cells, and those of the first rank.
struct Straggler {
  RankGroup ranks;
  const RankSummary* reference = nullptr;  // a typical peer
  std::string cause;                       // empty if the evidence does not decide
  bool starts_late = false;                // its GPU idles although the host has launched the work
  Time cost{0};
  Time usual_cost{0};  // in one cell, of a lasting one
  size_t late_cells = 0;
  size_t late_steps = 0;  // of one that does not last; 0 if that is not known
  bool lasting = true;
  bool moves = false;
  Time own{0}, others{0};  // of what the cause names
  RangePath range;
  std::string clue;  // see Tally::clue
  Lines lines;       // what its host does, and its peers' do not
  double slowdown = 0;
  Time others_wait{0};  // for all causes
  Charges charges;
  std::shared_ptr<const RankGroup> peers;  // those that it was held against, which may include itself
  std::vector<size_t> cells;               // in which it is late, unless that lasts
};

Finding straggler_finding(const Straggler& straggler, const Judged& judged);

// `compute` is that of the heaviest stage, and `next` of the one after it.
Finding uneven_stage_finding(const RankGroup& stage, Time compute, Time next, const Program& program);

}  // namespace gpu_profile
