// The parts of a GPU's time, as every text report names and orders them.
#pragma once

#include <array>

#include "core/analysis/results.hpp"

namespace gpu_profile {

struct TimePart {
  const char* name;
  const char* heading;
  Time time;
  bool rare = false;

  [[nodiscard]] bool is_shown() const { return !rare || time > Time(0); }
};

using Breakdown = std::array<TimePart, 6>;

// They add up to the span.
inline Breakdown breakdown(const GpuTime& gpu_time) {
  const Time unsplit = gpu_time.is_split() ? Time(0) : gpu_time.exposed_comm();
  return {TimePart{"compute", "compute", gpu_time.compute},
          TimePart{"communication", "comm.", unsplit, true},
          TimePart{"transfer", "transfer", gpu_time.is_split() ? gpu_time.transfer() : Time(0), true},
          TimePart{"waiting for other ranks", "waiting", gpu_time.is_split() ? gpu_time.wait : Time(0), true},
          TimePart{"copies", "copies", gpu_time.copy, true},
          TimePart{"idle", "idle", gpu_time.idle}};
}

// Over all ranks: in the steady steps if `in_steps`, else over their spans.
inline Breakdown total_breakdown(const Summary& summary, bool in_steps) {
  Breakdown parts = breakdown({});
  for (const RankSummary& rank : summary.ranks) {
    GpuTime gpu_time = rank.gpu_time.value_or(GpuTime());
    if (in_steps) {
      const bool is_split = gpu_time.is_split();
      gpu_time = {};
      for (size_t index = summary.grid.first_steady; index < summary.grid.end_steady; ++index) {
        const Cell& cell = rank.cells[index];
        gpu_time.compute += cell.compute;
        gpu_time.comm += cell.wait + cell.transfer;
        gpu_time.wait += cell.wait;
        gpu_time.copy += cell.copy;
        gpu_time.idle += cell.idle;
      }
      if (!is_split) gpu_time.unmatched = gpu_time.comm;
    }
    const Breakdown own = breakdown(gpu_time);
    for (size_t part = 0; part < parts.size(); ++part) parts[part].time += own[part].time;
  }
  return parts;
}

inline Time sum_of(const Breakdown& parts) {
  Time sum{0};
  for (const TimePart& part : parts) sum += part.time;
  return sum;
}

}  // namespace gpu_profile
