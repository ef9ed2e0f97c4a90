// The samples of a process's threads: Python's stacks, or else the native ones.
#pragma once

#include "core/import/nsys/feeds.hpp"
#include "core/import/nsys/payloads.hpp"

namespace gpu_profile::nsys {

class Samples {
 public:
  // Adds the feeds of what tells the threads' states, and of native stacks. They keep the result alive.
  static std::shared_ptr<Samples> add_to(Feeds& feeds);

  void add_python(const std::vector<PythonFrame>& frames, uint32_t thread, int64_t time,
                  ProcessWriter& writer);

 private:
  struct Blocked {
    Span span;
    recording::ThreadState state = recording::ThreadState::unknown;
  };

  void take_system_call(const Rows& row, Database& database, ProcessWriter& writer);
  static recording::Id native_stack(Rows& chains, int64_t id, Database& database, ProcessWriter& writer);

  int64_t python_period_ = 0, native_period_ = 0;  // 0 if there are no such samples
  Rows sampled_chains_, blocked_chains_;
  std::map<std::pair<uint32_t, uint32_t>, Blocked> blocked_;  // the latest call, by process and thread
};

}  // namespace gpu_profile::nsys
