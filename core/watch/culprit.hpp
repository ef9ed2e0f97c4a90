// When all ranks lose the same time, most of them only wait. This finds the one whose line is the cause.
#pragma once

#include "core/watch/members.hpp"

namespace gpu_profile {

struct LossOfProcess {
  WatchedId id;
  Time lost, waited;  // the second is the part of it that went in waiting for the GPU
  TimeAtLine line;
};

struct Culprit {
  LossOfProcess loss;  // its line has no key if the evidence does not decide
  WatchedIds alike;    // those at the same line; empty unless others were elsewhere or waited
};

// There has to be at least one.
Culprit find_culprit(const std::vector<LossOfProcess>& losses);

// "at train.py:88 in load, in json.loads, waiting for I/O". Empty if the stack has no Python frames.
std::string line_text(const PulsedStack& stack, const TimeAtLine& line, const UserCode& user_code);

// Gathers what the processes say of the same stall, and sums the stalls up by their lines.
class StallLedger {
 public:
  void add(WatchedId id, const SeenStall& stall, Time now);
  // Takes in those that all nodes have had time to tell of.
  void settle(const Members& members, Time now);

  [[nodiscard]] std::vector<WatchedStalls> stalls() const;

 private:
  struct Open {
    Interval span;
    Time heard;
    std::vector<std::pair<WatchedId, SeenStall>> seen{};
  };

  void take_in(const Open& open, const Members& members);

  std::vector<Open> open_;
  std::map<std::pair<LineKey, bool>, WatchedStalls> sums_;  // by their line, and whether they have GPU work
};

}  // namespace gpu_profile
