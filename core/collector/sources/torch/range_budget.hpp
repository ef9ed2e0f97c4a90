// Bounds how many of PyTorch's ranges are recorded, since nobody asked for them: a record_function in an
// inner loop must not fill the recording, nor take the place of the other ranges.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "core/base/clock.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile::torch {

class RangeBudget {
 public:
  // A second's worth. A launch-bound program makes up to a few thousand collectives in that time, and a
  // large sharded model a few thousand ranges in all.
  static constexpr int64_t ranges_of_name = 5'000, ranges_of_all = 10'000;
  // So many seconds' worth may be saved up for a burst.
  static constexpr int64_t seconds_saved = 4;

  // From any thread. Names that differ only in their digits count as one.
  bool take(std::string_view name) {
    constexpr size_t multiplier = 31;
    size_t hash = 0;
    for (const char letter : name) {
      if (letter < '0' || letter > '9') hash = hash * multiplier + static_cast<unsigned char>(letter);
    }
    // Those that give the steps are not left to compete with the others.
    if (name.starts_with(recording::optimizer_range)) return take_from(of_updates_, ranges_of_name);
    if (name.starts_with(recording::loader_range)) return take_from(of_loaders_, ranges_of_name);
    return take_from(by_name_[hash % by_name_.size()], ranges_of_name) && take_from(of_all_, ranges_of_all);
  }

  // From one thread, with the time since it last did.
  void refill(Time passed) {
    passed = std::min<Time>(passed, seconds_saved * 1s);
    for (Spent& spent : by_name_) give_back(spent, ranges_of_name * passed / 1s);
    for (Spent* spent : {&of_updates_, &of_loaders_}) give_back(*spent, ranges_of_name * passed / 1s);
    give_back(of_all_, ranges_of_all * passed / 1s);
  }

  uint64_t take_refused() { return refused_.exchange(0); }

 private:
  using Spent = std::atomic<int64_t>;
  // A prime, and large enough that a rare name seldom shares its budget with a flood.
  static constexpr size_t budgets = 1021;

  bool take_from(Spent& spent, int64_t rate) {
    const bool has_room = spent.load(std::memory_order_relaxed) < rate * seconds_saved;
    if (has_room) spent.fetch_add(1, std::memory_order_relaxed);
    if (!has_room) refused_.fetch_add(1, std::memory_order_relaxed);
    return has_room;
  }

  static void give_back(Spent& spent, int64_t count) {
    if (const int64_t now = spent.load(); now > 0) spent -= std::min(now, count);
  }

  std::array<Spent, budgets> by_name_{};
  Spent of_updates_{0}, of_loaders_{0}, of_all_{0};
  std::atomic<uint64_t> refused_{0};
};

}  // namespace gpu_profile::torch
