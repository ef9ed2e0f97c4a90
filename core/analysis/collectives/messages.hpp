// Brings the two ends of each message of MPI together, and all parts of each non-blocking collective.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

// One process's part in a message or a collective.
struct MessageEnd {
  uint64_t key = 0;  // equal for all ends of a channel's messages, or for all parts of one collective
  uint64_t sequence = 0, bytes = 0;
  Time posted{0}, counted_since{0};
  Interval completion{never, never};  // the call that completed it, if that was recorded
  Index process = 0;
  Index end = 0;  // its place among those of its process
  recording::MessageRole role = recording::MessageRole::unknown;
  // In Collectives::all. They stay with its process.
  Index poster = no_index, completer = no_index;

  void serialize(auto& archive) {
    archive(key, sequence, bytes, posted, counted_since, completion, process, end, role);
  }
};

struct MessageMatch {
  Index process = 0, end = 0;
  uint64_t key = 0;  // of the meeting
  uint64_t bytes = 0;
  Time first{0}, last{0};  // when the first and the last end were posted
  Time awaited{0};         // the last of those times before it completed
  // MPI may move data only while both ends are inside it. So the call that completes one end can be held up
  // until another end's begins. That is a meeting of its own, and these are its key, or 0, and its time.
  uint64_t held_up_in = 0, holds_up_in = 0;
  Time held_until{0};
  bool is_with_probe = false;  // a further match of a send, whose receiver probed for it first

  void serialize(auto& archive) {
    archive(process, end, key, bytes, first, last, awaited, held_up_in, holds_up_in, held_until,
            is_with_probe);
  }
};

// `ends` has all that there are of each of its keys. One that meets no other gets no match.
std::vector<MessageMatch> match_messages(std::vector<MessageEnd> ends, Time clock_error);

}  // namespace gpu_profile
