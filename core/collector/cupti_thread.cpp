#include "core/collector/cupti_thread.hpp"

#include <unistd.h>

#include <climits>

#include "core/base/self.hpp"
#include "core/collector/own_threads.hpp"

namespace gpu_profile {
namespace {

// A flush takes under a millisecond, and waits for at most one launch of a program that makes progress.
constexpr Time blocked_after = 400ms;

// Such as "pipe:[4711]".
std::string what_stderr_is() {
  std::array<char, PATH_MAX> target{};
  return ::readlink("/proc/self/fd/2", target.data(), target.size() - 1) > 0 ? target.data() : "";
}

}  // namespace

CuptiThread::CuptiThread(DeviceWatch& devices, std::optional<CuptiBroker>& broker)
    : devices_(devices), broker_(broker), stderr_at_start_(what_stderr_is()) {}

void CuptiThread::start() {
  stopped_ = false;
  start_own_thread("gpu-profile-gpu", [this] { run(); });
}

void CuptiThread::start_tracing_here() {
  wants_tracing_ = true;
  try {
    if (broker_) broker_->set_tracing(true);
  } catch (const std::exception&) {
    broker_->set_tracing(false);
    throw;
  }
}

bool CuptiThread::ask(Flush flush, Time patience) {
  if (stopped_) return false;
  if (flush != Flush::none) flush_ = flush;
  const uint64_t request = ++asked_;
  asked_bell_.ring();
  for (const Deadline deadline(patience); done_ < request && !deadline.passed();)
    done_bell_.wait(deadline.left());
  return done_ >= request;
}

bool CuptiThread::is_blocked() const {
  return monotonic_now() - busy_since_.load() > blocked_after;
}

void CuptiThread::rethrow() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void CuptiThread::tell_user_soon(const std::string& message) {
  const std::lock_guard lock(mutex_);
  messages_.push_back(message);
}

void CuptiThread::run() noexcept {
  while (!stopped_) {
    const uint64_t request = asked_;
    if (request == done_) {
      asked_bell_.wait(1s);
      continue;
    }
    busy_since_ = monotonic_now();
    try {
      say_messages();
      make_calls();
    } catch (const std::exception&) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    busy_since_ = never;
    done_ = request;
    done_bell_.ring();
  }
}

void CuptiThread::make_calls() {
  const Flush flush = flush_.exchange(Flush::none);
  devices_.ask_driver();
  if (!broker_ || !devices_.driver_ready()) return;
  // In this order, or a start on a thread of the program could come between them, and be undone.
  const bool is_on = broker_->is_tracing();
  if (wants_tracing_ != is_on) broker_->set_tracing(!is_on);
  if (flush == Flush::none) return;
  broker_->flush(flush == Flush::forced);
  dropped_ += broker_->take_dropped_by_cupti();
}

void CuptiThread::say_messages() {
  std::unique_lock lock(mutex_);
  const std::vector<std::string> messages = std::exchange(messages_, {});
  lock.unlock();
  // The program may have closed it, and have a file of its own there now.
  for (const std::string& message : messages) {
    if (what_stderr_is() == stderr_at_start_) tell_user(message);
  }
}

}  // namespace gpu_profile
