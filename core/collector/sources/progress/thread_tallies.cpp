#include "core/collector/sources/progress/thread_tallies.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <string_view>

namespace gpu_profile {
namespace {

std::atomic<size_t> claimed_tallies{0};

void release_at_exit(ThreadTally& tally) {
  static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
    pthread_key_t made{};
    const auto release = [](void* place) {
      auto& ended = *static_cast<ThreadTally*>(place);
      tally_of_thread = nullptr;
      ended.is_launching.set(0);
      ended.waits_since.set(0);
      ended.owner = nullptr;
      ended.thread = 0;
    };
    return ::pthread_key_create(&made, release) == 0 ? std::optional(made) : std::nullopt;
  }();
  if (key) ::pthread_setspecific(*key, &tally);
}

}  // namespace

[[gnu::noinline]] ThreadTally& find_or_claim_tally() {
  if (ThreadTally* const known = tally_of_thread) return *known;
  const int callers_errno = errno;
  const auto thread = static_cast<uint32_t>(::syscall(SYS_gettid));
  size_t place = 0;
  for (uint32_t nobody = 0; !all_tallies[place].thread.compare_exchange_strong(nobody, thread); nobody = 0) {
    if (place + 1 == all_tallies.size()) break;
    ++place;
  }
  for (size_t known = claimed_tallies;
       known <= place && !claimed_tallies.compare_exchange_weak(known, place + 1);) {
  }
  ThreadTally& tally = all_tallies[place];
  tally.owner = __builtin_thread_pointer();
  tally.is_autograd = is_autograd_thread();
  release_at_exit(tally);
  errno = callers_errno;
  return *(tally_of_thread = &tally);
}

std::span<ThreadTally> thread_tallies() {
  return std::span(all_tallies).first(claimed_tallies.load(std::memory_order_relaxed));
}

ProcessTally process_tally() {
  ProcessTally sum;
  for (const ThreadTally& tally : thread_tallies()) {
    const uint64_t launches = tally.launches.get();
    sum.launches += launches;
    sum.of_busiest_thread = std::max(sum.of_busiest_thread, launches);
    if (launches > 0) sum.waited += tally.waited.get();
  }
  return sum;
}

bool waits_for_gpu(uint32_t thread) {
  return std::ranges::any_of(thread_tallies(), [&](const ThreadTally& tally) {
    return tally.waits_since.get() != 0 && (tally.launches.get() > 0 || tally.thread == thread);
  });
}

bool is_autograd_thread() {
  std::array<char, 16> name{};
  return ::prctl(PR_GET_NAME, name.data()) == 0 && std::string_view(name.data()).starts_with("pt_autograd");
}

}  // namespace gpu_profile
