// Places a rank's events about memory in its steps.
//
// The host allocates long before the GPU runs, so an event's time does not tell its step. It belongs to the
// step of the next kernel that is launched.
#pragma once

#include "core/analysis/memory/blocks.hpp"
#include "core/analysis/memory/history.hpp"
#include "core/analysis/memory/levels.hpp"

namespace gpu_profile {

// The cells in which memory is followed: the StepGrid's, or equal stretches of a server's time, or none.
struct MemoryCells {
  explicit MemoryCells(const Program& program);

  std::vector<Time> edges;
  size_t first_steady = 0, end_steady = 0;
  size_t steps_in_cell = 0;  // 0 for a server

  [[nodiscard]] size_t size() const { return edges.empty() ? 0 : edges.size() - 1; }
};

struct GpuMemory {
  explicit GpuMemory(const std::vector<Time>& edges) : curves(edges) {}

  GpuLevels levels;
  GpuCurves curves;
  BlockBook of_torch, of_cuda;

  // What others allocate in a PyTorch process is no part of the allocator's totals.
  [[nodiscard]] const BlockBook& blocks() const { return levels.has_allocator() ? of_torch : of_cuda; }
};

class RankLevels {
 public:
  RankLevels(const Program& program, Interval window, bool has_all_blocks)
      : cells(program),
        pages(program.grid.steady),
        grid_(program.grid),
        history_edges_(edges_of_memory_history(program)),
        window_(window),
        has_all_blocks_(has_all_blocks) {}

  void add(const Timeline& piece);
  // Takes the events that follow the last launch.
  void finish();

  const MemoryCells cells;
  std::map<uint16_t, GpuMemory> gpus;
  PageBook pages;
  // The steady cells at whose starts the blocks were marked, if the rank reached any.
  std::optional<size_t> first_marked, last_marked;
  Time last_launch = -never;

 private:
  void enter(std::optional<size_t> cell);
  void take_until(Time end);
  GpuMemory& gpu(uint16_t device);
  void take(const AllocatorLevel& level);
  void take(const DeviceReading& reading);
  void take(const BlockChange& change);
  void take(const PageMove& move);

  const StepGrid& grid_;
  const std::vector<Time> history_edges_;
  Interval window_;
  bool has_all_blocks_;  // else their sum says nothing
  MemoryEvents waiting_;
  std::array<size_t, 4> taken_{};  // of each of its lists
  Time next_ = never;              // of those that are left
  size_t next_edge_ = 0;
  std::optional<size_t> cell_;
};

}  // namespace gpu_profile
