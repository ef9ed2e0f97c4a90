// --gpu-profile-start=nvtx:GLOB[@N] in one process.
#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "core/collector/ticks.hpp"
#include "core/options/options.hpp"

namespace gpu_profile {

class NvtxTrigger {
 public:
  explicit NvtxTrigger(RangeTrigger wanted) : wanted_(std::move(wanted)) {}

  // On the program's thread, as a range begins. The one that fires it calls `on_fire`, which has
  // tracing on before that thread launches anything.
  void see(std::string_view name);
  std::atomic<void (*)()> on_fire{nullptr};

  // On the monotonic clock.
  [[nodiscard]] std::optional<Time> fired_at() const;
  [[nodiscard]] bool fired_by(Ticks time) const { return fired_ticks_ != 0 && fired_ticks_ <= time; }
  [[nodiscard]] Ticks fired_ticks() const { return fired_ticks_; }
  [[nodiscard]] uint64_t matches() const { return matches_; }

 private:
  const RangeTrigger wanted_;
  std::atomic<uint64_t> matches_{0};
  std::atomic<Time> fired_at_{};
  std::atomic<Ticks> fired_ticks_{0};
};

// Set, for good, before the first NVTX call is handled.
inline NvtxTrigger* start_trigger = nullptr;

// A sample of the range names that a waiting process has had, for the message if it waits in vain.
class SeenNames {
 public:
  // Names that differ only in their digits count as one.
  void add(std::string_view name);
  // "forward, iteration0 ... iteration41"
  [[nodiscard]] std::string text() const;

 private:
  std::map<std::string, std::pair<std::string, std::string>> first_and_last_;
};

}  // namespace gpu_profile
