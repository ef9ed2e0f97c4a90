// Spreads independent pieces of work over the CPUs that the process may use.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "core/base/self.hpp"

namespace gpu_profile {

// Set on a thread that has too little memory for several pieces of work at once.
inline thread_local bool works_alone = false;

inline size_t threads_for(size_t count) {
  if (works_alone) return 1;
  constexpr size_t most_threads = 16;
  return std::max<size_t>(std::min({count, allowed_cpus().size(), most_threads}), 1);
}

// Calls `work` with each index below `count`. Passes on the first exception, when all have ended.
void for_each_in_parallel(size_t count, const auto& work) {
  std::atomic<size_t> next{0};
  const auto take_work = [&] {
    for (size_t index = 0; (index = next++) < count;) work(index);
  };
  const size_t threads = threads_for(count);
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, take_work));
  take_work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace gpu_profile
