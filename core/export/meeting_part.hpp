// What an export knows of the messages and collectives that join its ranks. meetings.hpp works it out.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/model/inventory.hpp"
#include "core/model/slices.hpp"

namespace gpu_profile::exporting {

struct Stream {
  uint16_t device = 0;
  uint32_t number = 0;

  [[nodiscard]] uint64_t key() const { return uint64_t{device} << 32 | number; }
  bool operator<(const Stream& other) const { return key() < other.key(); }
};

// Who takes part: a rank's host for MPI, and one of its streams for a kernel.
struct Party {
  Rank rank{};
  std::optional<Stream> stream{};

  bool operator<(const Party& other) const {
    const auto order = [](const Party& one) {
      return std::tuple(one.rank, one.stream.has_value(), one.stream.value_or(Stream()).key());
    };
    return order(*this) < order(other);
  }
};

// One of NCCL's communicators is listed once for each set of streams that it ran on.
struct ExportedCommunicator {
  bool is_mpi = false;
  uint64_t id = 0;             // 0 if it is only known from kernels that ran together
  int size = 0;                // in the job; 0 if unknown
  std::vector<Party> members;  // those that are exported
};

// One party's part in a message or a collective, all of whose exported parties have theirs.
struct MeetingPart {
  enum class Kind : uint8_t { collective, send, receive };

  Kind kind = Kind::collective;
  bool begins = true, ends = true;  // in this event; MPI may post it in one call, and complete it in another
  bool is_root = false;
  Index collective = 0;          // the event, in Collectives::all
  Index communicator = 0;        // in ExportedJob::communicators
  Index peer = no_index;         // among its members: the other end, or the root if that is known
  Rank peer_rank{};              // of the other end
  uint32_t tag = 0;              // tells apart the channels of MPI between two ranks, from 0
  uint32_t request = 0;          // unique in the rank, and equal in the calls that post and complete it
  uint64_t meeting = 0;          // from 1; equal for all its parts
  uint64_t bytes = 0;            // as the reports count them; 0 if unknown
  std::string_view operation{};  // of a collective: "AllReduce", "MPI_Ibcast"
};

}  // namespace gpu_profile::exporting
