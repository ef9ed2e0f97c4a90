// How a GPU's time divides. docs/formats.md defines each figure.
#pragma once

#include <array>
#include <optional>

#include "core/base/intervals.hpp"

namespace gpu_profile {

struct GpuTime {
  uint64_t kernels = 0;
  std::optional<Interval> span;  // nothing if there was no work
  Time compute{0}, comm{0}, overlap{0}, wait{0}, copy{0}, idle{0};
  Time unmatched{0};  // the part of the transfer whose other ranks are not known, and which may be waiting

  // The time in which the GPU only communicated.
  [[nodiscard]] Time exposed_comm() const { return comm - overlap; }
  [[nodiscard]] Time transfer() const { return exposed_comm() - wait; }
  // Whether most of it is matched, so that it can be told as waiting and transfer.
  [[nodiscard]] bool is_split() const { return unmatched * 2 <= exposed_comm(); }
  [[nodiscard]] Time span_length() const { return span ? span->length() : Time(0); }
  // The span, less any stretches of it that the figures leave out.
  [[nodiscard]] Time total() const { return compute + exposed_comm() + copy + idle; }

  void serialize(auto& archive) {
    archive(kernels, span, compute, comm, overlap, wait, copy, idle, unmatched);
  }
};

// One rank's time in one cell of the StepGrid.
struct Cell {
  Time compute{0}, wait{0}, transfer{0}, copy{0}, idle{0};
  Time absorbed{0};  // idle and copy time that cost nothing, since nobody was waiting for the rank yet
  // Of the collectives that end in the cell, whether compute hides them or not. All of an unmatched one
  // waits.
  Time whole_wait{0}, whole_transfer{0};

  [[nodiscard]] Time total() const { return compute + wait + transfer + copy + idle; }
  void serialize(auto& archive) {
    archive(compute, wait, transfer, copy, idle, absorbed, whole_wait, whole_transfer);
  }
};

// One part of a GPU's time, as every report names it.
struct TimePart {
  const char* field;  // in JSON
  const char* name;
  const char* heading;
  Time time;
  bool rare = false;

  [[nodiscard]] bool is_shown() const { return !rare || time > Time(0); }
};

using Breakdown = std::array<TimePart, 6>;
// The parts' places there.
inline constexpr size_t compute_part = 0, unsplit_communication = 1, transfer_part = 2, wait_part = 3,
                        copy_part = 4, idle_part = 5;

// The parts add up to the span. `is_split` says whether communication is told as waiting and transfer.
inline Breakdown breakdown(const GpuTime& time, bool is_split) {
  const Time unsplit = is_split ? Time(0) : time.exposed_comm();
  return {TimePart{"compute", "compute", "compute", time.compute},
          TimePart{"unmatched", "communication", "comm.", unsplit, true},
          TimePart{"transfer", "transfer", "transfer", is_split ? time.transfer() : Time(0), true},
          TimePart{"wait", "waiting for other ranks", "waiting", is_split ? time.wait : Time(0), true},
          TimePart{"copy", "copies", "copies", time.copy, true},
          TimePart{"idle", "idle", "idle", time.idle}};
}

inline Breakdown breakdown(const GpuTime& time) {
  return breakdown(time, time.is_split());
}

inline Breakdown breakdown_of_cell(const Cell& cell, bool is_split) {
  return breakdown({.kernels = 0,
                    .span = {},
                    .compute = cell.compute,
                    .comm = cell.wait + cell.transfer,
                    .wait = cell.wait,
                    .copy = cell.copy,
                    .idle = cell.idle},
                   is_split);
}

// The place of the largest part from `first` on.
inline size_t largest_part(const Breakdown& parts, size_t first = 0) {
  size_t largest = first;
  for (size_t part = first; part < parts.size(); ++part)
    largest = parts[part].time > parts[largest].time ? part : largest;
  return largest;
}

inline Breakdown& operator+=(Breakdown& sum, const Breakdown& added) {
  for (size_t part = 0; part < sum.size(); ++part) sum[part].time += added[part].time;
  return sum;
}

inline Time sum_of(const Breakdown& parts) {
  Time sum{0};
  for (const TimePart& part : parts) sum += part.time;
  return sum;
}

}  // namespace gpu_profile
