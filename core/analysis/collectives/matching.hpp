// Brings all ranks' parts of one collective together, and says when the last of them arrived.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

enum class Pairing : uint8_t {
  by_number,    // the key is certain
  by_order,     // the key is a guess, which holds only among those that overlap in time
  by_duration,  // times cannot be compared: each waits for as long as it outlasts the shortest
};

struct RankArrival {
  uint64_t key = 0;  // equal for all parts of one collective
  Interval span;
  Index process = 0;
  Index collective = 0;  // in that process's
  int expected = 0;      // how many parts there should be; 0 if unknown
  Pairing pairing = Pairing::by_number;
  bool finished = true;  // inside the window

  void serialize(auto& archive) { archive(key, span, process, collective, expected, pairing, finished); }
};

struct Match {
  Index process = 0;
  Index collective = 0;
  Time last_arrival{0};
  Time lateness{0};  // after the first to arrive
  uint64_t key = 0;
  Time last_of_all{0};  // later than `last_arrival` if it was done before the last one came

  void serialize(auto& archive) { archive(process, collective, last_arrival, lateness, key, last_of_all); }
};

// `arrivals` has all that there are of each of its keys. One that matches no other gets no match.
// Two ranks' times may be off by `clock_error`, so parts that miss each other by no more count as having met.
std::vector<Match> match_arrivals(std::vector<RankArrival> arrivals, Time clock_error);

}  // namespace gpu_profile
