// What the formats of stacks have in common.
#pragma once

#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

// It stands where the inner frames of a stack are not known.
inline constexpr const char* unsampled_frame = "[not sampled]";

// It takes nothing but stacks.
class StackSink : public Sink {
 public:
  [[nodiscard]] Needs needs() const final { return {.stacks = true}; }
  void add_slice(const SliceEvent& /*slice*/) final {}
  void add_work(const WorkEvent& /*work*/) final {}
  void add_counter(const CounterEvent& /*counter*/) final {}
};

// Sees the stacks go by, to say what they lack.
class StackTally {
 public:
  void add(const StackEvent& stack);

  // Throws if none of those measures has anything.
  void require_any(std::span<const Measure> measures) const;
  // Says so if there are no stacks of the program's code, or much of those measures was not sampled.
  [[nodiscard]] std::string remark(std::span<const Measure> measures) const;

 private:
  decltype(StackEvent::sums) all_{}, unsampled_{};
  bool has_code_ = false;
};

}  // namespace gpu_profile::exporting
