// What a collector and the sampler of one GPU say to each other.
//
// A collector starts `gpu-profile-sampler ORDINAL DRIVER CUPTI` with a socket as its stdin. If that GPU
// has a sampler already, the new process passes the socket on to it and ends.
#pragma once

#include <cstdint>

namespace gpu_profile {

// The values of the field "type".
namespace sampler_message {
// To the sampler, first and at each change: "pid"; "on" if it wants samples; "opened" if it uses the GPU.
inline constexpr const char* state = "state";
// From the sampler: the next counter, with its "name", "unit" and "kind".
inline constexpr const char* counter = "counter";
// Those that were found come before it. Sampling runs, if it was asked for and can.
inline constexpr const char* ready = "ready";
// All up to "until" on the monotonic clock, as SentSamples in the attached file; "last" after an "on".
inline constexpr const char* samples = "samples";
// Fields "kind" and "text".
inline constexpr const char* problem = "problem";
}  // namespace sampler_message

struct SentSample {
  int64_t start_ns, duration_ns;  // on the monotonic clock
  uint32_t counter;               // from 0, in the order in which they were announced
  float value;
};

}  // namespace gpu_profile
