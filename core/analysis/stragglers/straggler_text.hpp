// A straggler, and its sentences.
#pragma once

#include "core/analysis/host/lines/lines.hpp"
#include "core/analysis/pass.hpp"
#include "core/analysis/stragglers/lag.hpp"
#include "core/analysis/stragglers/roles.hpp"

namespace gpu_profile {

// The ranks that a straggler was held against, itself included.
struct Standard {
  RankGroup peers;
  const RankSummary* fast = nullptr;  // if most are slow, and this one stood for the others
};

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
  bool has_lesser_ranks = false;  // which are late by much less than the first
  Time own{0}, others{0};         // of what the cause names
  RangePath range;
  std::string clue;  // see Tally::clue
  Lines lines;       // what its host does, and its peers' do not
  double slowdown = 0;
  Time others_wait{0};  // for all causes
  Charges charges;
  bool computes = false;                                   // for longer than its peers
  bool is_a_stage = false;                                 // of a pipeline, by itself
  std::string evidence;                                    // see Verdict::text
  std::vector<std::shared_ptr<const Standard>> standards;  // several, if its ranks are of several stages
  Remedies remedies;                                       // of a slow link
  std::vector<size_t> cells;                               // in which it is late, unless that lasts
};

Finding straggler_finding(const Straggler& straggler, const Judged& judged);

// With no text. `cost` lasts, and is a sum over the compared cells.
Finding more_work_finding(const char* kind, const RankGroup& ranks, Time cost, const Program& program);

// Makes the ranks' GPUs the cause, and says in the text which they are.
void blame_gpus(const RankGroup& ranks, Finding& finding);

// "12 ms a step (5%)".
std::string cost_text(const Finding& finding, const Program& program);

// One step's part of a sum over the compared cells.
std::string each_step(Time total, const StepGrid& grid);

}  // namespace gpu_profile
