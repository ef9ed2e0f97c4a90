// A second client of CUPTI in the process, such as torch.profiler.
//
// CUPTI knows one set of buffers and one clock, and those stay ours. The guest gets copies of the
// records that it asked for, in its own buffers and on its own clock.
#pragma once

#include <cupti.h>

#include <deque>
#include <mutex>
#include <set>
#include <span>

#include "core/recording/ticks.hpp"

namespace gpu_profile {

class CuptiGuest {
 public:
  struct Callbacks {
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  };

  CuptiGuest() { set_clock(nullptr); }

  void set_callbacks(Callbacks callbacks);
  // Null is CUPTI's default, the wall clock.
  void set_clock(CUpti_TimestampCallbackFunc read);

  // Whether records of that kind can be passed on beside ours, with their times right.
  [[nodiscard]] bool can_have(CUpti_ActivityKind kind) const;
  void set_kind(CUpti_ActivityKind kind, bool on);

  // Whether a buffer that was lent to CUPTI at that time can have records for the guest.
  [[nodiscard]] bool wants_buffer(Ticks lent) const;
  // Copies one record of such a buffer, if it is of a kind that the guest asked for.
  void offer(std::span<const uint8_t> record, Ticks lent);
  // Returns its buffer to it, as a flush does.
  void hand_back();

  [[nodiscard]] std::set<CUpti_ActivityKind> kinds() const;
  [[nodiscard]] Callbacks callbacks() const;
  [[nodiscard]] CUpti_TimestampCallbackFunc clock() const;

 private:
  // From when it enabled its first kind until it disabled its last.
  struct Period {
    Ticks from, until;
    std::set<CUpti_ActivityKind> kinds;
  };
  struct Reading {
    Ticks ours;
    uint64_t theirs;
  };

  [[nodiscard]] const Period* period_at(Ticks time) const;
  [[nodiscard]] Reading read_clocks() const;
  void convert_times(uint8_t* record);
  void take_buffer();

  // Recursive, because the guest's callbacks run under it and may call CUPTI.
  mutable std::recursive_mutex mutex_;
  Callbacks callbacks_;
  CUpti_TimestampCallbackFunc clock_ = nullptr;
  bool same_clock_ = false;
  Reading first_reading_{}, last_reading_{};
  std::set<CUpti_ActivityKind> kinds_;
  std::deque<Period> periods_;
  std::span<uint8_t> buffer_;
  size_t used_ = 0;
};

}  // namespace gpu_profile
