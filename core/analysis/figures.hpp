// How a GPU's time divides, and its kernels' totals. docs/formats.md defines each figure.
#pragma once

#include <optional>

#include "core/analysis/timeline.hpp"

namespace gpu_profile {

struct Figures {
  uint64_t kernels = 0;
  std::optional<Interval> span;  // nothing if there was no work
  Time compute{0}, comm{0}, overlap{0}, copy{0}, idle{0};
  std::optional<Time> mpi_idle;  // the part of `idle` spent in MPI calls, if those were recorded

  // The time in which the GPU only communicated.
  [[nodiscard]] Time exposed_comm() const { return comm - overlap; }
  [[nodiscard]] Time span_length() const { return span ? span->length() : Time(0); }

  void serialize(auto& archive) { archive(kernels, span, compute, comm, overlap, copy, idle, mpi_idle); }
};

// Of one device, or of all together. Work is cut at the window's edges.
Figures compute_figures(const Timeline& timeline, Interval window, std::optional<uint32_t> device = {});

struct KernelRow {
  std::string name;  // demangled
  uint64_t calls = 0;
  Time total{0}, min{0}, median{0}, max{0};
};

// Costliest first. A kernel that crosses an edge of the window counts whole.
std::vector<KernelRow> kernel_table(const Timeline& timeline);

// The lower of the middle two where their number is even. Reorders `times`, which must not be empty.
Time median(std::vector<Time>& times);

}  // namespace gpu_profile
