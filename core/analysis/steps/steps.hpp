// What one step of a rank is, and when each ran.
#pragma once

#include <optional>

#include "core/analysis/ranges/range_tree.hpp"
#include "core/model/program.hpp"

namespace gpu_profile {

// A step ends when all its GPU work has, and its range too. The next begins there, unless other work comes
// between them.
struct Step {
  Interval span;
  Interval longest_gap{};        // in which no kernel runs
  uint64_t threads = 0;          // of its kernels
  bool updates_weights = false;  // known only for the calls of a range
  bool is_prefill = false;
  bool waits_for_request = false;  // in its longest gap

  void serialize(auto& archive) {
    archive(span, longest_gap, threads, updates_weights, is_prefill, waits_for_request);
  }
};

struct Steps {
  StepEvidence evidence = StepEvidence::kernels;
  std::vector<Step> all{};            // the whole ones, in order; not empty
  std::string range{};                // folded; empty unless they are the calls of a range, or end with them
  std::optional<Time> other_until{};  // the end of other work after the last step
  std::optional<NoSteps> doubt{};     // why the report is not to be about them
  bool was_left_open = false;         // a call of the range was never popped
  bool is_framework_range = false;    // the range is one of PyTorch's own

  // These are not sent to other ranks.
  std::vector<Interval> pauses{};  // on the host, between the calls of the range
  bool may_be_inner_loop = false;  // nothing shows that what repeats is the outermost loop
  bool trains = false;             // there is an optimizer or a backward pass
  bool picks_tokens = false;
  bool is_partial = false;           // the range holds only a part of its step's work
  bool may_hold_other_work = false;  // some calls of the range launch far more than most
  bool is_named_step = false;        // by the range's name

  [[nodiscard]] size_t count() const { return all.size(); }
  [[nodiscard]] std::vector<Time> lengths() const;
  [[nodiscard]] Time median_length() const { return median(lengths()); }
  // The first's start, and each one's end.
  [[nodiscard]] std::vector<Time> edges() const;
  // The time between steps.
  [[nodiscard]] IntervalSet other_work() const;
  void serialize(auto& archive) {
    archive(evidence, all, range, other_until, doubt, was_left_open, is_framework_range);
  }
};

inline constexpr size_t long_stretch_of_kernels = 1U << 20;

// From the best evidence that the rank has, in the order of StepEvidence. The kernels are those of `pieces`,
// or of the timeline itself. Pieces are looked at in stretches of one to three times `long_stretch` kernels.
std::optional<Steps> find_steps(const Timeline& timeline, const RangeTree& tree,
                                const std::optional<std::string>& glob, const PieceReader& pieces = {},
                                size_t long_stretch = long_stretch_of_kernels);

}  // namespace gpu_profile
