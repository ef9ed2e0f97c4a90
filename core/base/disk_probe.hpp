// Whether a folder's file system answers. Whatever else touches a stalled one hangs with it.
#pragma once

#include <sys/statvfs.h>

#include <future>
#include <string>
#include <thread>

#include "core/base/clock.hpp"

namespace gpu_profile {

// An error is an answer too. If there is none, a thread is left behind.
class DiskProbe {
 public:
  DiskProbe(const std::string& folder, Time timeout) : deadline_(timeout) {
    // Unlike a write, this is not served from a cache.
    std::packaged_task ask([folder] {
      struct statvfs disk {};
      ::statvfs(folder.c_str(), &disk);
    });
    answer_ = ask.get_future();
    std::thread(std::move(ask)).detach();
  }

  [[nodiscard]] bool is_answered() const {
    return answer_.wait_for(deadline_.left()) == std::future_status::ready;
  }

 private:
  Deadline deadline_;
  std::future<void> answer_;
};

}  // namespace gpu_profile
