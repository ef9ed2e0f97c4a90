// Wakes a sleeping thread without ever blocking the one that rings, even in a signal handler.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "core/base/clock.hpp"

namespace gpu_profile {

class Doorbell {
 public:
  void ring() {
    if (rung_.exchange(1) != 0) return;
    const int callers_errno = errno;
    ::syscall(SYS_futex, &rung_, FUTEX_WAKE_PRIVATE, 1);
    errno = callers_errno;
  }

  // Sleeps until it has rung, a signal comes or `timeout` is over. Returns whether it has rung.
  bool wait(Time timeout) {
    const timespec limit{timeout / 1s, (timeout % 1s).count()};
    ::syscall(SYS_futex, &rung_, FUTEX_WAIT_PRIVATE, 0, &limit);
    return rung_.exchange(0) != 0;
  }

 private:
  std::atomic<int> rung_{0};
};

// Rung when the recording thread has work that should not wait for its next round.
inline Doorbell recorder_bell;

}  // namespace gpu_profile
