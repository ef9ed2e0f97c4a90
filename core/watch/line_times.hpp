// At which lines a process spends its steps, by the samples in its pulses.
#pragma once

#include <unordered_map>

#include "core/watch/news.hpp"

namespace gpu_profile {

// Its Python frames. Native ones get their names only when a report is built.
Stack python_frames(const PulsedStack& stack);

class LineTimes {
 public:
  explicit LineTimes(UserCode user_code) : user_code_(std::move(user_code)) {}

  void add(const Pulse& pulse);

  // Each of these takes the samples up to the end of a step. A stall's do not count as usual.
  void end_step(Time end);
  void skip_step(Time end);
  TimeAtLine end_stall(const SeenStall& stall);

  // From now on the samples since then are compared with those before.
  void compare_since(Time since);
  // The line that explains most of what the spell has added, if one does beyond chance.
  [[nodiscard]] TimeAtLine grown_line(const SlowSpell& spell) const;
  [[nodiscard]] std::vector<TimeAtLine> busy_lines(Time step) const;

  // Null if it has been forgotten.
  [[nodiscard]] const PulsedStack* stack_of(LineKey key) const;

 private:
  struct Sample {
    Time at;
    LineKey key;
    recording::ThreadState state;
    bool collects_garbage, waits_for_gpu;
  };
  struct Line {
    PulsedStack stack;
    TimeAtLine::Weight weight = TimeAtLine::Weight::waits;
    uint64_t samples = 0, samples_before = 0;
  };

  LineKey learn(const PulsedStack& stack);
  void forget_rare_lines();
  std::vector<Sample> take_until(Time end);
  // What those of the samples that are at the line show of it.
  [[nodiscard]] TimeAtLine describe(LineKey key, const auto& samples) const;

  const UserCode user_code_;
  std::vector<LineKey> keys_;  // by PulsedSample::stack
  std::unordered_map<LineKey, Line> lines_;
  size_t kept_frames_ = 0;
  std::deque<Sample> pending_, counted_;
  uint64_t samples_ = 0, samples_before_ = 0;
};

}  // namespace gpu_profile
