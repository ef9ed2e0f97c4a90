// What one rank's events say of the messages and collectives in which it takes part.
#pragma once

#include <set>

#include "core/analysis/pass.hpp"
#include "core/export/meeting_part.hpp"

namespace gpu_profile::exporting {

// A part whose other parts may or may not be in the export.
struct Claim {
  MeetingPart part;  // its `collective` is the event that begins it, or no_index if that is not exported
  Party party;
  Index completer = no_index;         // the event that ends it, or likewise
  Index end = no_index;               // in RankClaims::ends, if matching those gives its key
  uint64_t key = 0;                   // equal for all parts; 0 if they are not known
  uint64_t communicator = 0;          // 0 if unknown
  uint64_t channel = 0;               // of a message of MPI
  int size = 0, own = -1, root = -1;  // of the communicator, and ranks in it
  // Blocking collectives of MPI are paired by their order. Where the analysis could not confirm that, this is
  // how many of its kind the rank has; else it is 0.
  uint32_t in_doubt_among = 0;
};

struct RankClaims {
  uint64_t world = 0;  // only ranks in which it is equal can meet
  std::vector<Claim> claims;
  std::vector<MessageEnd> ends;
  std::set<std::string, std::less<>> operations;  // which the parts point at
};

// Of the events that touch `span`.
RankClaims claims_of(const RankInput& rank, Interval span, bool measured_clocks);

}  // namespace gpu_profile::exporting
