#include "core/collector/cuda_thread.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <utility>

#include "core/base/self.hpp"
#include "core/collector/own_threads.hpp"

namespace gpu_profile {
namespace {

// A flush takes under a millisecond, and waits for at most one launch of a program that makes progress.
constexpr Time blocked_after = 400ms;
// This covers the slowest ordinary call, the first start of tracing, which takes about 25 ms.
constexpr Time brief_timeout = 100ms;
// Nothing rings when the thread is stopped, so it looks this often.
constexpr Time stop_check_period = 1s;

// Such as "pipe:[4711]".
std::string what_stderr_is() {
  std::array<char, PATH_MAX> target{};
  return ::readlink("/proc/self/fd/2", target.data(), target.size() - 1) > 0 ? target.data() : "";
}

}  // namespace

void PendingFailure::catch_from(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

void PendingFailure::rethrow() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

CudaThread::CudaThread(std::function<void(Flush)> make_calls)
    : make_calls_(std::move(make_calls)), stderr_at_start_(what_stderr_is()) {}

void CudaThread::start() {
  stopped_ = false;
  start_own_thread("gpu-profile-gpu", [this] { run(); });
}

bool CudaThread::ask(Flush flush, Time timeout) {
  if (stopped_) return false;
  if (flush != Flush::none) flush_ = flush;
  const uint64_t request = ++asked_;
  asked_bell_.ring();
  for (const Deadline deadline(timeout); done_ < request && !deadline.passed();)
    done_bell_.wait(deadline.left());
  return done_ >= request;
}

void CudaThread::ask_briefly(Flush flush) {
  ask(flush, is_blocked() ? Time(0) : brief_timeout);
}

bool CudaThread::is_blocked() const {
  return monotonic_now() - busy_since_.load() > blocked_after;
}

void CudaThread::tell_user_soon(const std::string& message) {
  const std::lock_guard lock(messages_mutex_);
  messages_.push_back(message);
}

void CudaThread::run() noexcept {
  while (!stopped_) {
    const uint64_t request = asked_;
    if (request == done_) {
      asked_bell_.wait(stop_check_period);
      continue;
    }
    busy_since_ = monotonic_now();
    failure_.catch_from([this] {
      say_messages();
      make_calls_(flush_.exchange(Flush::none));
    });
    busy_since_ = never;
    done_ = request;
    done_bell_.ring();
  }
}

void CudaThread::say_messages() {
  std::unique_lock lock(messages_mutex_);
  const std::vector<std::string> messages = std::exchange(messages_, {});
  lock.unlock();
  // The program may have closed it, and have a file of its own there now.
  for (const std::string& message : messages) {
    if (what_stderr_is() == stderr_at_start_) tell_user(message);
  }
}

}  // namespace gpu_profile
