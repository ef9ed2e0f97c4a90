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
inline Breakdown breakdown(const Figures& figures) {
  const Time unsplit = figures.is_split() ? Time(0) : figures.exposed_comm();
  return {TimePart{"compute", "compute", figures.compute},
          TimePart{"communication", "comm.", unsplit, true},
          TimePart{"transfer", "transfer", figures.is_split() ? figures.transfer() : Time(0), true},
          TimePart{"waiting for other ranks", "waiting", figures.is_split() ? figures.wait : Time(0), true},
          TimePart{"copies", "copies", figures.copy, true},
          TimePart{"idle", "idle", figures.idle}};
}

// Over all ranks: in the steady steps if `in_steps`, else over their spans.
inline Breakdown total_breakdown(const Summary& summary, bool in_steps) {
  Breakdown parts = breakdown({});
  for (const RankSummary& rank : summary.ranks) {
    Figures figures = rank.figures.value_or(Figures());
    if (in_steps) {
      const bool is_split = figures.is_split();
      figures = {};
      for (size_t index = summary.grid.first_steady; index < summary.grid.end_steady; ++index) {
        const Cell& cell = rank.cells[index];
        figures.compute += cell.compute;
        figures.comm += cell.wait + cell.transfer;
        figures.wait += cell.wait;
        figures.copy += cell.copy;
        figures.idle += cell.idle;
      }
      if (!is_split) figures.unmatched = figures.comm;
    }
    const Breakdown own = breakdown(figures);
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
