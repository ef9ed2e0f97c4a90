// What flows in each of a rank's communicators during the steady steps. The root gets this of each rank.
#pragma once

#include "core/model/layout.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile {

enum class Operation : uint8_t {
  all_reduce,  // or a reduction to one rank
  reduce_scatter,
  all_gather,
  all_to_all,
  expert_exchange,  // by its kernel's name
  send_receive,
  other,
};

// Parts of the one account of time. A moment in which several collectives run goes to the earliest.
struct CommunicationTime {
  Time transfer{0}, wait{0}, unmatched{0};  // exposed
  Time hidden{0};

  [[nodiscard]] Time exposed() const { return transfer + wait + unmatched; }
  CommunicationTime& operator+=(const CommunicationTime& added) {
    return *this = {transfer + added.transfer, wait + added.wait, unmatched + added.unmatched,
                    hidden + added.hidden};
  }
  void serialize(auto& archive) { archive(transfer, wait, unmatched, hidden); }
};

// Some matched calls of the steps that do not stall.
struct Transfers {
  uint64_t calls = 0, bytes = 0, bus_bytes = 0;
  Time whole{0}, exposed{0};  // of their transfer

  // In bytes a second, as nccl-tests' bus bandwidth.
  [[nodiscard]] double bandwidth() const {
    return static_cast<double>(bus_bytes) / std::chrono::duration<double>(std::max(whole, Time(1))).count();
  }
  Transfers& operator+=(const Transfers& added) {
    return *this = {calls + added.calls, bytes + added.bytes, bus_bytes + added.bus_bytes,
                    whole + added.whole, exposed + added.exposed};
  }
  void serialize(auto& archive) { archive(calls, bytes, bus_bytes, whole, exposed); }
};

// A message up to this size takes about as long as an empty one, on any link that GPUs use.
inline constexpr uint64_t most_small_bytes = 256 << 10;
// From this size on, a message's time shows the bandwidth of its link.
inline constexpr uint64_t least_large_bytes = 4 << 20;

// The calls of one name in one communicator.
struct Flow {
  uint64_t communicator = 0;
  std::string name;
  Operation operation = Operation::other;
  GroupRole role = GroupRole::unknown;  // as far as this rank alone can tell
  bool is_slight = false;               // its messages are single numbers, such as a loss or a barrier's
  int size = 0;                         // of the communicator; 0 if unknown
  uint64_t calls = 0, bytes = 0;
  CommunicationTime time;
  RangePath range;  // where the most of its exposed transfer was launched

  Transfers all, large;
  Transfers mergeable;       // small, and nothing needs one's result before the next is launched
  Transfers after_backward;  // launched after the last layer of a backward pass
  Transfers repeated;        // the next backward pass reduces the same bytes again, with no update between
  uint64_t rounds = 0, repeated_rounds = 0;  // the backward passes that have calls, and those of `repeated`
  Time room{0};                              // the compute of the passes beside which its calls could run

  [[nodiscard]] bool reduces() const {
    return operation == Operation::all_reduce || operation == Operation::reduce_scatter;
  }
  void serialize(auto& archive) {
    archive(communicator, name, operation, role, is_slight, size, calls, bytes, time, range, all, large,
            mergeable, after_backward, repeated, rounds, repeated_rounds, room);
  }
};

// One end of the sends from one rank to another. A burst is sends and receives with little compute between.
struct ChannelEnd {
  uint64_t channel = 0;  // equal at both ends
  uint64_t communicator = 0;
  bool sends = false;
  uint64_t bytes = 0;
  uint32_t bursts = 0;
  uint32_t one_way_bursts = 0;  // in which the rank only sends, or only receives
  uint32_t forward_bursts = 0;  // that follow a forward pass

  void serialize(auto& archive) {
    archive(channel, communicator, sends, bytes, bursts, one_way_bursts, forward_bursts);
  }
};

struct Traffic {
  std::vector<Flow> flows;
  std::vector<ChannelEnd> channels;
  int sends_first = 0;  // the steps that it begins with a send, less those that it begins with a receive
  bool runs_model = false, trains = false, knows_passes = false;

  void serialize(auto& archive) { archive(flows, channels, sends_first, runs_model, trains, knows_passes); }
};

}  // namespace gpu_profile
