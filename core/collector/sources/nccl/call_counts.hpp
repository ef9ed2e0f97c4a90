// Numbers NCCL's calls from the start of the process, so that the numbers agree on all ranks.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace gpu_profile {

// What goes with the range of a call; see recording::NcclCall and recording::ReplayedCall.
struct NcclArguments {
  uint64_t communicator;
  uint64_t sequence;
  uint64_t bytes;
  int32_t peer;
  int32_t root;
  uint64_t on_other_gpus = 0;
  uint32_t gpu = 0;
  uint32_t capture = 0, group = 0;
};

// The counts of one communicator's collectives, or of its sends to or receives from one peer. They live as
// long as the process, and take no lock.
class CallCounts {
 public:
  // By the communicator, the peer and the GPU of `call`.
  CallCounts(const NcclArguments& call, bool receives);

  // Whether no such call had been made on that GPU.
  [[nodiscard]] bool is_new() const { return is_new_; }

  // Gives `call` the next numbers.
  void number(NcclArguments& call) const;
  // The same for a call that is made now, and the watch hears of it.
  void enter(std::string_view name, NcclArguments& call) const;

  // For when it is unknown how often a call runs. All later ones are then `recording::unnumbered`.
  void lose_count() const;

 private:
  bool is_new_ = false;
  std::atomic<uint64_t>*of_process_, *of_gpu_;  // null once the table is full
};

// Counts the peers and directions that a GPU has used in a communicator, and returns how many there were.
uint64_t count_peer(const NcclArguments& call);

}  // namespace gpu_profile
