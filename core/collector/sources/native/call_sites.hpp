// Catches the stacks of the program's threads inside their CUDA calls, which needs no privilege.
//
// CUPTI reads our clock on the calling thread as each traced call begins and ends. Now and then that clock
// copies the thread's stack, and the recording thread unwinds the copy later.
#pragma once

#include <functional>
#include <span>

#include "core/collector/sources/native/registers.hpp"
#include "core/recording/ticks.hpp"

namespace gpu_profile {

struct CallSite {
  Ticks time = 0;  // what CUPTI was told, and so the start or the end of the call
  uint32_t thread = 0;
  unwinding::Registers registers;
  std::span<const char> stack;  // from the stack pointer on
};

// To be called once, before CUPTI is given its clock, in a process that may want call sites.
void prepare_call_sites();

// The clock for CUPTI. Without that preparation it is ticks_now itself.
Ticks (*clock_for_cupti())();

// Both take no lock. It is off at first.
void catch_call_sites(Ticks ticks_per_millisecond);
void silence_call_sites();

// Passes on those that were caught since the last time, in the order of time. For one thread at a time.
void drain_call_sites(const std::function<void(const CallSite&)>& read);

}  // namespace gpu_profile
