// What the sampler's sources have in common.
#pragma once

#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/recording/records.hpp"
#include "core/session/sampler_protocol.hpp"
#include "core/vendor/problem.hpp"

namespace gpu_profile {

struct Counter {
  std::string name, unit;
  recording::CounterKind kind = recording::CounterKind::level;
};

// Hands out the counters' numbers, and gathers their samples.
struct SampleSink {
  std::vector<Counter> counters;
  std::vector<SentSample> samples;

  uint32_t add(Counter counter) {
    counters.push_back(std::move(counter));
    return static_cast<uint32_t>(counters.size() - 1);
  }
  void put(uint32_t counter, Time start, Time end, double value) {
    samples.push_back({start.count(), (end - start).count(), counter, static_cast<float>(value)});
  }
};

}  // namespace gpu_profile
