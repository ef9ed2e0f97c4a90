// Which ranks and which stretches of time the page's timeline holds. The root decides, from the summary.
#pragma once

#include "core/model/summary.hpp"

namespace gpu_profile {

// What `report` was asked to put into the timeline. What is empty is chosen by the findings.
struct TimelineChoice {
  std::vector<int> ranks{}, steps{};  // sorted
  std::optional<Interval> span{};
};

// More ranks than these would each have too few events.
inline constexpr size_t most_chosen_ranks = 64;

// How a finding shows in a rank's events.
enum class Sign : uint8_t {
  long_gaps,
  short_gaps,
  gaps_at_waits,  // beside a copy, or after a call that waits for the GPU
  lateness,       // from another rank's arrival at a collective to its own
  transfers,      // that no compute hides
  copies,
  pageable_copies,
  plain_kernels,
  unaligned_kernels,
  whole_step,
  standstill,  // from its last finished work on
  refusal,     // of a request for memory
};

// Asks one rank to mark a finding in one stretch of its events.
struct Probe {
  std::string finding;     // its text, since the findings may yet be sorted again
  std::string file, peer;  // as ProcessInfo::file; the peer's is empty if no rank is free of the fault
  Sign sign = Sign::whole_step;
  Interval within;
  std::optional<Frame> line{};
  RangePath range{};
  bool is_within_stage = false;  // the peer is in the same stage of a pipeline

  void serialize(auto& archive) { archive(finding, file, peer, sign, within, line, range, is_within_stage); }
};

struct ExcerptPlan {
  // The ranks that matter, the most first, each with the number of events that it may have.
  std::vector<std::pair<std::string, size_t>> ranks{};
  std::vector<std::pair<std::string, Interval>> stretches{};  // "typical step", "step 17", "end"
  std::vector<Probe> probes{};
  bool has_overview = true;  // the rest of the window is held too, more coarsely

  // The stretches, and a little around each.
  [[nodiscard]] IntervalSet in_detail() const;
  // 0 for a rank that is not held.
  [[nodiscard]] size_t events_of(const std::string& file) const;
  void serialize(auto& archive) { archive(ranks, stretches, probes, has_overview); }
};

// `events` is for all ranks together. Throws if the window lacks a rank, a step or the time of the choice.
ExcerptPlan plan_excerpts(const Summary& summary, size_t events, const TimelineChoice& choice = {});

// Each step whose start and end are known, in order. Of the start-up's, only those that are cells are.
Stretch known_steps(const Program& program);

}  // namespace gpu_profile
