// What the sampling thread hands over, and what it is told about each tick.
#pragma once

#include "core/base/clock.hpp"
#include "core/collector/sources/stacks/thread_look.hpp"
#include "core/collector/threads_now.hpp"

namespace gpu_profile {

// A look at one thread, which owns its texts.
struct KeptLook {
  recording::ThreadSample sample;  // without its ids and times
  Time duration{0};
  std::string object{};
  std::vector<KeptFrame> python{}, native{};
};

struct SamplingTick {
  Time now, period;
  // How many ticks' worth of threads and children may be looked at, which is more in a program that idles.
  size_t allowance = 1;
};

// What a sandbox lets the sampling thread do.
struct SamplingRights {
  bool reads_memory = false;
  bool keeps_files_open = false;
  bool asks_sockets = false;
};

inline std::vector<KeptFrame> kept_frames(const std::vector<SeenFrame>& frames) {
  std::vector<KeptFrame> kept;
  kept.reserve(frames.size());
  for (const SeenFrame& frame : frames) {
    kept.push_back({std::string(frame.function), std::string(frame.file), frame.line,
                    std::string(frame.build_id), frame.address});
  }
  return kept;
}

}  // namespace gpu_profile
