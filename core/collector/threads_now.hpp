// A fresh look at all threads of this process, whether or not a window is open.
#pragma once

#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/recording/records.hpp"
#include "core/session/pulse.hpp"

namespace gpu_profile {

struct ThreadNow {
  uint32_t thread = 0;
  std::string name;  // as the kernel has it
  bool is_main = false;
  bool launches = false;  // it has lately launched work, or made other CUDA calls while tracing was on
  recording::ThreadState state = recording::ThreadState::unknown;
  uint8_t marks = 0;                          // see recording::sample_mark
  std::string object{};                       // see recording::ThreadSample::object
  std::vector<KeptFrame> python{}, native{};  // the outermost frame first
};

struct ThreadsNow {
  // The main thread, then those that launch, then those with Python frames, then the rest. Ours are left out.
  std::vector<ThreadNow> threads;
  size_t left_out = 0;  // how many more there are
  // Sentences for the user on what cannot be read here.
  std::vector<std::string> problems;
  Time launched = -never;  // when the process last launched work, or came back from a wait for it
};

}  // namespace gpu_profile
