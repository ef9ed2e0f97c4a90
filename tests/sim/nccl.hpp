// NCCL on the simulated GPU: the NVTX ranges and payloads of the real one, and kernels that end only
// when every rank has arrived. The ranks meet in a file that they all map.
#pragma once

#include <string>

#include "tests/sim/gpu.hpp"

namespace sim {

// Where the launcher has put this process.
struct World {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  std::string id;  // equal on all its ranks

  static World from_environment();
};

class Communicator {
 public:
  // Returns when all ranks have come.
  explicit Communicator(const World& world);

  // Once the last rank's kernel has started, all take `transfer` more.
  // Ranks whose calls differ in name or size wait for ever.
  void all_reduce(size_t bytes, Time transfer, Stream stream);
  void broadcast(size_t bytes, Time transfer, Stream stream);

 private:
  struct RankSlot;
  void collective(const char* call, const char* kernel, size_t bytes, Time transfer, Stream stream);
  // Returns the latest of all ranks' times of arrival at their `meeting`-th meeting.
  [[nodiscard]] Time meet(uint64_t meeting, Time arrival, size_t purpose = 0) const;

  World world_;
  uint64_t hash_;
  std::span<RankSlot> slots_;
  uint64_t meetings_ = 0;
};

}  // namespace sim
