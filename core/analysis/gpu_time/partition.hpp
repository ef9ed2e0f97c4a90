// How a GPU's time divides. docs/formats.md defines each figure.
#pragma once

#include <optional>

#include "core/analysis/collectives/collectives.hpp"
#include "core/analysis/steps/steps.hpp"

namespace gpu_profile {

struct GpuTime {
  uint64_t kernels = 0;
  std::optional<Interval> span;  // nothing if there was no work
  Time compute{0}, comm{0}, overlap{0}, wait{0}, copy{0}, idle{0};
  Time unmatched{0};  // the part of the transfer whose other ranks are not known, and which may be waiting

  // The time in which the GPU only communicated.
  [[nodiscard]] Time exposed_comm() const { return comm - overlap; }
  [[nodiscard]] Time transfer() const { return exposed_comm() - wait; }
  [[nodiscard]] bool is_split() const { return unmatched * 2 <= exposed_comm(); }
  [[nodiscard]] Time span_length() const { return span ? span->length() : Time(0); }

  void serialize(auto& archive) {
    archive(kernels, span, compute, comm, overlap, wait, copy, idle, unmatched);
  }
};

// Every instant of the span is in just one of the sets. Work is cut at the window's edges.
struct Partition {
  IntervalSet compute, wait, transfer, copy, idle;
  Interval span;
  GpuTime gpu_time;
};

// Of one device, or of all together. For a piece, the sets go on from `before`, and the figures include
// those.
Partition partition_time(const Timeline& timeline, const Collectives& collectives,
                         std::optional<uint32_t> device = {}, const GpuTime& before = {});

// One rank's time in one cell of the StepGrid.
struct Cell {
  Time compute{0}, wait{0}, transfer{0}, copy{0}, idle{0};
  Time absorbed{0};  // idle and copy time that cost nothing, since nobody was waiting for the rank yet
  // Of the operations that end in the cell, whether compute hides them or not. All of an unmatched one waits.
  Time whole_wait{0}, whole_transfer{0};

  void serialize(auto& archive) {
    archive(compute, wait, transfer, copy, idle, absorbed, whole_wait, whole_transfer);
  }
};

class CellSums {
 public:
  CellSums(const Collectives& collectives, const StepGrid& grid)
      : collectives_(collectives), grid_(grid), cells_(grid.cells()), pauses_(collectives.all.size()) {}

  // Of each piece in turn.
  void add(const Partition& partition);
  std::vector<Cell> finish() &&;

 private:
  struct PauseInCell {
    Index collective, cell;
    Time length;
  };

  const Collectives& collectives_;
  const StepGrid& grid_;
  std::vector<Cell> cells_;
  std::vector<Time> pauses_;  // by operation: the idle and copy time since the one before it
  std::vector<PauseInCell> pauses_in_cells_;
};

}  // namespace gpu_profile
