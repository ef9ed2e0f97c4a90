// How a GPU's time divides, and its kernels' totals. docs/formats.md defines each figure.
#pragma once

#include <optional>

#include "core/analysis/operations.hpp"
#include "core/analysis/steps.hpp"

namespace gpu_profile {

struct Figures {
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
  Figures figures;
};

// Of one device, or of all together.
Partition partition_time(const Timeline& timeline, const Operations& operations,
                         std::optional<uint32_t> device = {});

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

std::vector<Cell> cells_of(const Partition& partition, const Operations& operations, const StepGrid& grid);

struct KernelRow {
  std::string name;  // demangled
  uint64_t calls = 0;
  Time total{0}, min{0}, median{0}, max{0};
};

// Costliest first. A kernel that crosses an edge of the window counts whole.
std::vector<KernelRow> kernel_table(const Timeline& timeline);

}  // namespace gpu_profile
