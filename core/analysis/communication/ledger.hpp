// The exposed transfer time of a program, from which the findings about communication take their costs.
#pragma once

#include "core/analysis/layout/traffic.hpp"
#include "core/analysis/pass.hpp"

namespace gpu_profile {

// A flow of one rank, in a communicator all of whose ranks are recorded. Elsewhere waiting reads as transfer.
struct RankFlow {
  const RankSummary* rank = nullptr;
  const Flow* flow = nullptr;
  GroupRole role = GroupRole::unknown;
};

// How much of a flow's exposed transfer a fix would remove.
struct FlowGain {
  RankFlow of;
  Time gain{0};
};

using FlowGains = std::vector<FlowGain>;

class TransferLedger {
 public:
  // What a slow link of one rank costs is taken already.
  TransferLedger(const Judged& judged, const Findings& earlier);

  [[nodiscard]] const std::vector<RankFlow>& flows() const { return flows_; }
  // Those that do not stall, which the flows' transfers are of; 1 if the program has none.
  [[nodiscard]] size_t steps() const;

  // Returns a finding that lacks only its text, and takes its cost, if what earlier ones have left of the
  // gains reaches `least` of their ranks' time. With `by_names`, the gains are those that kernels' names
  // show, and so stand for the ranks whose names are not recorded too.
  std::optional<Finding> charge(std::string kind, const FlowGains& gains, Percent least, bool by_names);

  // "12 ms a step (9%)", or "1.2 s (9%)" where there are no steps.
  [[nodiscard]] std::string cost_text(const Finding& finding) const;
  // "160 times a step", of a sum over the gains' flows.
  [[nodiscard]] std::string how_often(uint64_t calls, const Finding& finding) const;

 private:
  [[nodiscard]] Remedies remedies_for(const FlowGains& gains, bool by_names) const;

  const Judged& judged_;
  std::vector<RankFlow> flows_;
  std::map<const Flow*, Time> left_;
};

// The one with the largest gain.
const RankFlow& costliest_flow(const FlowGains& gains);

}  // namespace gpu_profile
