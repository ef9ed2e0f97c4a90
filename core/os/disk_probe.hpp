// Whether a folder's file system answers. Whatever else touches a stalled one hangs with it.
#pragma once

#include <sys/statvfs.h>

#include <future>
#include <string>
#include <thread>

#include "core/os/clock.hpp"

namespace gpu_profile {

// An error is an answer too. If there is none, a thread is left behind.
inline bool disk_answers(const std::string& folder, Deadline deadline) {
  // Unlike a write, this is not served from a cache.
  std::packaged_task ask([folder] {
    struct statvfs disk {};
    ::statvfs(folder.c_str(), &disk);
  });
  const std::future<void> answer = ask.get_future();
  std::thread(std::move(ask)).detach();
  return answer.wait_for(deadline.left()) == std::future_status::ready;
}

}  // namespace gpu_profile
