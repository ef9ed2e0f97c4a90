#include "core/collector/sources/nccl/call_counts.hpp"

#include <array>

#include "core/collector/sources/progress/step_events.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile {
namespace {

enum class Counted : uint8_t { calls_of_process, calls_of_gpu, peers };

// No count gets this far by itself.
constexpr uint64_t lost_count = uint64_t{1} << 63;

// From an open hash table that only ever gains keys. Returns null when that is full.
std::atomic<uint64_t>* count_of(Counted what, uint64_t communicator, uint64_t channel, uint64_t gpu,
                                bool& is_new) {
  struct Counter {
    std::atomic<uint64_t> key;
    std::atomic<uint64_t> count;
  };
  // There are two for each communicator, peer and direction. The probes bound what a full table costs a call.
  constexpr size_t counter_count = 1 << 17;
  static std::array<Counter, counter_count> counters;
  constexpr size_t max_probes = 256;

  const std::array<uint64_t, 4> identity{static_cast<uint64_t>(what), communicator, channel, gpu};
  const uint64_t hash = recording::checksum({reinterpret_cast<const char*>(&identity), sizeof identity}) | 1;
  for (size_t probe = 0; probe < max_probes; ++probe) {
    Counter& counter = counters[(hash / 2 + probe) % counters.size()];
    uint64_t owner = counter.key.load();
    is_new = owner == 0 && counter.key.compare_exchange_strong(owner, hash);
    if (is_new || owner == hash) return &counter.count;
  }
  return nullptr;
}

}  // namespace

CallCounts::CallCounts(const NcclArguments& call, bool receives) {
  const uint64_t channel = static_cast<uint64_t>(call.peer) * 2 + (receives ? 1 : 0);
  of_process_ = count_of(Counted::calls_of_process, call.communicator, channel, 0, is_new_);
  of_gpu_ = count_of(Counted::calls_of_gpu, call.communicator, channel, call.gpu, is_new_);
}

void CallCounts::number(NcclArguments& call) const {
  call.sequence = recording::unnumbered;
  if (of_process_ == nullptr || of_gpu_ == nullptr) return;
  const uint64_t count = (*of_process_)++;
  if (count >= lost_count) return;
  call.sequence = count;
  call.on_other_gpus = count - (*of_gpu_)++;
}

void CallCounts::enter(std::string_view name, NcclArguments& call) const {
  number(call);
  if (call.peer >= 0) return note_communication(true);
  // A process with several GPUs makes each collective once for each.
  const bool is_numbered = call.sequence != recording::unnumbered;
  note_collective({.name = name,
                   .communicator = is_numbered ? call.communicator : 0,
                   .sequence = call.sequence - call.on_other_gpus,
                   .bytes = call.bytes,
                   .is_replayed = call.capture != 0});
}

void CallCounts::lose_count() const {
  if (of_process_ != nullptr) *of_process_ |= lost_count;
}

uint64_t count_peer(const NcclArguments& call) {
  bool is_new = false;
  std::atomic<uint64_t>* count = count_of(Counted::peers, call.communicator, 0, call.gpu, is_new);
  return count != nullptr ? (*count)++ : UINT64_MAX;
}

}  // namespace gpu_profile
