// What the formats of stacks have in common.
#pragma once

#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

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
  // Says so if much of those measures is not under a stack of the program's code.
  [[nodiscard]] std::string remark(std::span<const Measure> measures) const;

 private:
  decltype(StackEvent::sums) all_{}, without_code_{};
};

}  // namespace gpu_profile::exporting
