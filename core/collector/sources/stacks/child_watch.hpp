// Samples the children of this process, such as the workers of a data loader.
#pragma once

#include <map>
#include <memory>

#include "core/collector/sources/python/python_reader.hpp"
#include "core/collector/sources/stacks/kept_look.hpp"
#include "core/collector/sources/threads/descendants.hpp"
#include "core/collector/sources/threads/thread_state.hpp"

namespace gpu_profile {

class ChildWatch {
 public:
  explicit ChildWatch(const std::optional<cpython::Runtime>& own_python) : own_python_(own_python) {}

  // Each child has a few rows a second, of its main thread. While `is_waited_for`, one of those that are busy
  // also has one in each tick.
  void sample(const SamplingTick& tick, bool is_waited_for, std::vector<KeptLook>& looks);

 private:
  struct WatchedChild {
    explicit WatchedChild(int process) : memory(process), files(process, static_cast<uint32_t>(process)) {}

    MemoryOfProcess memory;
    ThreadFiles files;
    CpuShares shares;
    std::optional<cpython::Reader> python;
    std::optional<cpython::PythonThread> main_thread;
    Time next_search{0}, search_pause{0};
    Time due{0}, sampled = -never;
    Time queued_beside_main{0};
    bool is_busy = false;
  };

  void find_children(Time now);
  void find_main_thread(int process, WatchedChild& child, Time now);
  KeptLook look(int process, WatchedChild& child, Time now, bool with_stack);

  const std::optional<cpython::Runtime> own_python_;
  Descendants descendants_;
  std::map<int, WatchedChild> children_;
  Time next_listing_{0};
  int last_due_ = 0, last_busy_ = 0;
};

}  // namespace gpu_profile
