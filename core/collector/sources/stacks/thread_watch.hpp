// Chooses which threads of this process to look at in each tick, and looks at them.
#pragma once

#include <unistd.h>

#include <map>

#include "core/collector/sources/native/native_stacks.hpp"
#include "core/collector/sources/python/python_reader.hpp"
#include "core/collector/sources/stacks/kept_look.hpp"
#include "core/collector/sources/threads/thread_state.hpp"

namespace gpu_profile {

class ThreadWatch {
 public:
  ThreadWatch(const std::optional<cpython::Runtime>& python, bool wants_native, SamplingRights rights);

  // The main thread, those that launch and the GIL's holder; and a bounded number of Python's other threads.
  // Returns whether the main thread, or one that launches, is waiting for what a child might bring.
  bool sample(const SamplingTick& tick, const std::vector<uint32_t>& launchers, std::vector<KeptLook>& looks);

  // One look, for the pulse. If Python runs and that thread has no frames of it, the main thread stands in.
  std::optional<KeptLook> look_at_driver(uint32_t driver, Time now);

  ThreadsNow look_at_all(const std::vector<uint32_t>& launchers);

  [[nodiscard]] bool cannot_read_python() const { return python_ && python_->is_baffled(); }

 private:
  struct Watched {
    Watched(int process, uint32_t thread) : files(process, thread) {}

    ThreadFiles files;
    CpuShares shares;
    std::optional<cpython::PythonThread> python;
    Time sampled = -never, cpu_time{0};
    uint64_t last_seen = 0;  // a hash of its latest row
    bool is_active = false;  // it was running, or wanted to
  };

  Watched& watched(uint32_t thread) { return threads_.try_emplace(thread, process_, thread).first->second; }
  void glance();
  void list_threads(Time now);
  KeptLook look(uint32_t id, Watched& thread, bool with_native);
  void add(KeptLook look, Watched& thread, Time now, std::vector<KeptLook>& looks);
  void sample_others(const SamplingTick& tick, std::vector<KeptLook>& looks);
  [[nodiscard]] bool takes_native() const { return rights_.reads_memory && (wants_native_ || !has_python_); }

  const int process_ = ::getpid();
  const MemoryOfProcess memory_{process_};
  const bool wants_native_;
  const SamplingRights rights_;
  std::optional<cpython::Reader> python_;
  std::optional<cpython::Glance> glance_;
  bool has_python_ = false;  // it has been initialised at some time
  NativeStacks native_;

  std::map<uint32_t, Watched> threads_;
  std::vector<uint32_t> always_;  // the main thread first
  Time next_listing_{0}, next_listing_for_driver_{0};
  uint32_t driver_ = 0;
  uint32_t last_probed_ = 0;
  size_t lively_in_last_turn_ = 0, lively_in_this_turn_ = 0;
  Time next_rare_row_{0};
};

}  // namespace gpu_profile
