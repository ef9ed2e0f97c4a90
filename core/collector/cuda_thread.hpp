// The thread that makes the collector's calls of CUDA and CUPTI. A flush blocks for as long as any thread
// of the program is stuck in a launch, in cudaFree or in a copy to the host, which in a hung program is for
// ever. So the recording thread makes no such call: it asks this one, and waits only briefly.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "core/collector/doorbell.hpp"

namespace gpu_profile {

// A plain flush leaves the records of unfinished work where they are. A forced one takes those too, and
// their times are then lost for good.
enum class Flush : uint8_t { none, plain, forced };

// Carries an exception to the recording thread. Its lock is never held over a call.
class PendingFailure {
 public:
  void catch_from(const std::function<void()>& work);
  // Throws the latest one that was caught, once.
  void rethrow();

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
};

class CudaThread {
 public:
  // It runs `make_calls` whenever it is asked to.
  explicit CudaThread(std::function<void(Flush)> make_calls);

  // Throws if it cannot be started.
  void start();

  // ---- From the recording thread

  // Returns whether the calls were made before `timeout` was over. If not, they are still made when the
  // thread is free again.
  bool ask(Flush flush, Time timeout);
  // The same, but it waits only for a moment, and not at all while the thread is blocked.
  void ask_briefly(Flush flush);

  // Whether it has been in one call for so long that the program must be stuck in CUDA.
  [[nodiscard]] bool is_blocked() const;

  // Throws, once, what the calls have thrown.
  void rethrow() { failure_.rethrow(); }

  // Has it write a line to the program's stderr, which the recording thread does not have.
  void tell_user_soon(const std::string& message);

  // It begins no call after this.
  void stop() { stopped_ = true; }

 private:
  void run() noexcept;
  void say_messages();

  const std::function<void(Flush)> make_calls_;
  const std::string stderr_at_start_;
  Doorbell asked_bell_, done_bell_;
  std::atomic<uint64_t> asked_{0}, done_{0};
  std::atomic<Flush> flush_{Flush::none};
  std::atomic<Time> busy_since_{never};
  std::atomic<bool> stopped_{true};
  PendingFailure failure_;

  std::mutex messages_mutex_;  // never held over a call
  std::vector<std::string> messages_;
};

}  // namespace gpu_profile
