// The lock for what a program does rarely: registering strings, domains, schemas and communicators.
#pragma once

#include <pthread.h>

#include <mutex>

namespace gpu_profile {

// Held across fork, so that a child never inherits it locked by a thread that the child lacks.
inline std::mutex& registration_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace gpu_profile
