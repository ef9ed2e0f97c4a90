// Whether a process's GPU memory will last, and whether its GPUs are sound.
#pragma once

#include "core/watch/news.hpp"

namespace gpu_profile {

class MemoryTrend {
 public:
  void add(Time at, const Vitals& vitals);

  [[nodiscard]] const std::optional<MemoryForecast>& forecast() const { return forecast_; }

 private:
  // The least that was in use during one stretch of time.
  struct Floor {
    Time at;
    double bytes;
  };

  struct Scale {
    std::deque<Floor> floors;  // the latest
    size_t added = 0;
  };

  void add_floor(Floor floor, uint64_t room);
  void judge(size_t scale, uint64_t room);

  // Each one's stretches are twice as long as those of the one before, so that any pace of growth shows in
  // one.
  std::vector<Scale> scales_;
  std::optional<Floor> next_;
  uint64_t peak_ = 0, steps_at_floor_ = 0;
  double highest_ = 0, highest_passed_ = 0;  // the second is of a growth that has come down again
  int falls_ = 0;                            // how many floors in a row were far below the highest
  bool is_of_allocator_ = false;
  std::optional<MemoryForecast> forecast_;
  size_t seen_by_ = 0;
};

class HardwareCheck {
 public:
  void add(Time at, const std::vector<GpuState>& gpus);

  [[nodiscard]] const std::optional<GpuFault>& slowing() const { return slowing_; }
  // The first, since one error brings on others.
  [[nodiscard]] const std::optional<GpuFault>& damage() const { return damage_; }

 private:
  void check_errors(Time at, const GpuState& gpu);

  std::map<std::string, uint64_t> first_errors_;  // by UUID
  std::optional<GpuFault> damage_, slowing_;
  std::optional<Time> slowed_since_;
  Time last_slowed_{0};
  int slowings_ = 0;
};

}  // namespace gpu_profile
