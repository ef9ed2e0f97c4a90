// The thread that makes the collector's calls of CUDA and CUPTI. A flush blocks for as long as any thread
// of the program is stuck in a launch, in cudaFree or in a copy to the host, which in a hung program is for
// ever. So the recording thread makes no such call: it asks this one, and waits only briefly.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "core/collector/cupti_broker.hpp"
#include "core/collector/doorbell.hpp"
#include "core/vendor/device_watch.hpp"

namespace gpu_profile {

class CuptiThread {
 public:
  enum class Flush : uint8_t { none, plain, forced };

  // `broker` stays empty if CUPTI cannot be used.
  CuptiThread(DeviceWatch& devices, std::optional<CuptiBroker>& broker);

  // Throws if it cannot be started.
  void start();

  // On a thread of the program: turns tracing on before it returns. If that fails, it is undone, and thrown.
  void start_tracing_here();

  // ---- From the recording thread

  [[nodiscard]] bool wants_tracing() const { return wants_tracing_; }
  void want_tracing(bool on) { wants_tracing_ = on; }

  // Has it look at the devices, turn tracing on or off, and flush. Returns whether that was done before
  // `patience` was over; if not, it is still done when the thread is free again.
  bool ask(Flush flush, Time patience);
  // The same, with no wait while it is blocked.
  void ask_briefly(Flush flush) { ask(flush, is_blocked() ? 0ms : 100ms); }

  // Whether it has been in one call for so long that the program must be stuck in CUDA.
  [[nodiscard]] bool is_blocked() const;

  // Throws, once, what a call has thrown.
  void rethrow();

  // The records that CUPTI has dropped since the last time that this was asked.
  uint64_t take_dropped() { return dropped_.exchange(0); }

  // Has it write a line to the program's stderr, which the recording thread does not have.
  void tell_user_soon(const std::string& message);

  // It begins no call after this.
  void stop() { stopped_ = true; }

 private:
  void run() noexcept;
  void make_calls();
  void say_messages();

  DeviceWatch& devices_;
  std::optional<CuptiBroker>& broker_;
  const std::string stderr_at_start_;
  Doorbell asked_bell_, done_bell_;
  std::atomic<uint64_t> asked_{0}, done_{0};
  std::atomic<bool> wants_tracing_{false};
  std::atomic<Flush> flush_{Flush::none};
  std::atomic<Time> busy_since_{never};
  std::atomic<uint64_t> dropped_{0};
  std::atomic<bool> stopped_{true};

  // Never held over a call.
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::string> messages_;
};

}  // namespace gpu_profile
