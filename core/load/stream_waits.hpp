// Joins each wait for an event with the call that recorded the event.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

class StreamWaitFinder {
 public:
  void add_mark(Time time, const recording::EventMark& mark) {
    timed_.push_back({mark.event, time, mark.stream_number});
  }
  void add_untimed_mark(const recording::EventMark& mark) {
    untimed_.push_back({mark.event, -never, mark.stream_number, mark.correlation});
  }
  void add_wait(Time time, const recording::EventWait& wait) { waits_.emplace_back(time, wait); }

  // An untimed mark gets its time from the last call before it. So this has to see each piece's calls.
  void time_marks(const std::vector<Slice>& calls);

  // Leaves out the waits of a stream for itself, and those for what came before the recording.
  std::vector<StreamWait> finish() &&;

 private:
  struct Mark {
    uint64_t event = 0;
    Time time{0};
    uint32_t stream_number = 0, correlation = 0;
  };

  std::vector<Mark> untimed_;  // a later piece may have the call before them
  std::vector<Mark> timed_;
  std::vector<std::pair<Time, recording::EventWait>> waits_;
};

}  // namespace gpu_profile
