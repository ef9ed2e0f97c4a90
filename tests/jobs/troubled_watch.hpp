// What the agents would know of a job that has had some of everything, with fixed figures.
#pragma once

#include <utility>

#include "core/model/watch.hpp"

namespace jobs {

// 1,000 steps of 1 s on nodes with eight GPUs. Ten stall for 10 s, the last 400 take 1.25 s, and the last
// rank is a straggler. All that comes from its code has the word "private".
inline gpu_profile::RunWatch troubled_watch(int ranks) {
  using namespace gpu_profile;
  RunWatch watch{.until = 1200s,
                 .state = RunState::running,
                 .progressed = 1200s,
                 .sign = StepSign::optimizer,
                 .step_name = "private",
                 .steps = 1000,
                 .step_length = 1250ms,
                 .usual_length = 1s};
  Time start{0};
  for (uint64_t step = 1; step <= watch.steps; ++step) {
    const Time length = step > 600 ? 1250ms : step % 50 == 0 && step <= 500 ? 11s : 1s;
    watch.history.push_back({step, 1, std::exchange(start, start + length), length, 0s, length, length});
  }
  watch.stalls.push_back({.stack = {{{"private", "/home/private/train.py", 7}}},
                          .count = 10,
                          .lost = 100s,
                          .longest = 10s,
                          .first_step = 50,
                          .last_step = 500});
  watch.slowdowns.push_back({.step = 601, .since = 700s, .before = {1s}, .after = {1250ms}});
  for (int rank = 0; rank < ranks; ++rank) {
    const GpuState gpu{.uuid = "GPU-" + std::to_string(rank),
                       .name = "Modelled GPU",
                       .use_percent = 90,
                       .used_bytes = 60'000'000'000,
                       .total_bytes = 80'000'000'000};
    watch.ranks.push_back({.rank = Rank{rank},
                           .host = "n" + std::to_string(1 + rank / 8),
                           .lateness = 1ms,
                           .allocator = {{1, 50'000'000'000, 55'000'000'000}},
                           .gpus = {gpu}});
  }
  const WatchedRank& last = watch.ranks.back();
  watch.alerts.push_back({.kind = AlertKind::straggler,
                          .at = 730s,
                          .since = 700s,
                          .ranks = {Rank{ranks - 1}},
                          .hosts = {last.host},
                          .gpus = {last.gpus[0].uuid},
                          .text = "It is late in private.py."});
  ++watch.alerts_raised.at(static_cast<size_t>(AlertKind::straggler));
  return watch;
}

}  // namespace jobs
