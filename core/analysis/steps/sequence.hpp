// A stretch of a rank's kernels in their order, and the turns of a loop in it.
#pragma once

#include "core/analysis/steps/steps.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {

// A kernel, or something else that is told apart by a name.
struct Occurrence {
  Interval span;
  Time launched{0};
  uint64_t threads = 0;
  Interval idle_before{};  // the longest stretch since the item before it with no copy either
  Index name = 0;
  bool communicates = false;
  bool is_in_graph = false;
  bool follows_copy = false;  // from or to the host
};

struct Sequence {
  std::vector<Occurrence> items;
  std::vector<KernelRole> roles;  // by name
  Time start = never;             // of the first item's step, if that is the first of its step
  bool is_last = true;            // no stretch follows

  [[nodiscard]] const KernelRole& role_at(size_t place) const { return roles[items[place].name]; }
  [[nodiscard]] bool any_is(bool KernelRole::*role) const;
  // The sum of the items' durations.
  [[nodiscard]] Time busy_time(size_t from, size_t to) const;
};

// Counts the different names in one stretch after another, in time that is linear in their lengths.
class NameCounter {
 public:
  explicit NameCounter(const Sequence& sequence) : sequence_(sequence), seen_(sequence.roles.size()) {}

  size_t names_in(size_t from, size_t to);

 private:
  const Sequence& sequence_;
  std::vector<size_t> seen_;  // by name: the latest stretch that has it
  size_t stretch_ = 0;
};

// No model has more.
inline constexpr size_t most_layers = 128;

struct Loop {
  StepEvidence evidence = StepEvidence::kernels;
  std::vector<size_t> cuts{};  // the place after each turn's last item
  bool is_outermost = true;    // something shows that it is no loop over a model's layers
  bool looks_like_layers = false;
  bool has_even_turns = true;  // else a long one holds no other work
  std::string range{};         // the one of PyTorch's that gave the cuts, if any

  [[nodiscard]] std::vector<size_t> turn_lengths() const;
  // Their kernels of the backward pass, which other work does not add to; or all, if most turns have none.
  [[nodiscard]] std::vector<size_t> turn_sizes(const Sequence& sequence) const;
};

// Two turns are the same within 5% of their kernels, since libraries pick kernels by the data.
bool is_same_period(size_t length, size_t period);

// The loop's turns as steps, less the other work between them, such as evaluation. It has two cuts or more.
Steps steps_of_loop(const Sequence& sequence, const Loop& loop);

// Makes the occurrences of the kernels among a rank's work, which it gets in order.
class OccurrenceMaker {
 public:
  // Nothing for a copy.
  std::optional<Occurrence> add(const Timeline& piece, const GpuWork& work);

 private:
  Time busy_until_ = -never;
  Interval longest_idle_;
  bool has_copied_ = false;
};

// Fills in each step's threads and longest gap, from the items in their order.
class StepMeter {
 public:
  explicit StepMeter(std::vector<Step>& steps) : step_(steps.begin()), end_(steps.end()) {}

  // Returns the step that the item is in, or null.
  Step* add(const Occurrence& item);

 private:
  std::vector<Step>::iterator step_, end_;
};

}  // namespace gpu_profile
