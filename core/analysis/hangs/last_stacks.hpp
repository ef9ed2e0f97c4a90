// Where a rank's launching thread stood while the rank made no progress.
#pragma once

#include "core/analysis/hangs/last_moments.hpp"
#include "core/model/standing.hpp"

namespace gpu_profile {

// What the root gets of each rank. The stacks themselves travel in the StandingBook, each only once.
struct LastStacks {
  struct Stretch {
    Interval span;
    uint64_t standing = 0;  // its key in the book
    std::string object;

    void serialize(auto& archive) { archive(span.start, span.end, standing, object); }
  };
  // Its last pause, since a handler of SIGTERM may make progress again, and what followed its last progress.
  std::vector<Stretch> stretches;

  void serialize(auto& archive) { archive(stretches); }
};

// Of all ranks. Its size is bounded, so it may lack some where there are very many.
struct StandingBook {
  struct Entry {
    Standing standing;
    size_t ranks = 0;

    void serialize(auto& archive) { archive(standing, ranks); }
  };
  std::map<uint64_t, Entry> entries;

  // Returns its key.
  uint64_t add(const Standing& standing);
  StandingBook& operator+=(const StandingBook& other);
  void serialize(auto& archive) { archive(entries); }
};

class LastStacksFinder {
 public:
  void add(const Timeline& piece);
  // What the rank did after `cancelled_at` is left out.
  LastStacks find(const Timeline& last_piece, const ProcessInfo& process, const LastMoments& last,
                  std::optional<Time> cancelled_at, StandingBook& book) const;

 private:
  std::vector<size_t> launches_;  // by thread
  Time last_finish_ = -never;
  std::vector<Slice> in_last_gap_;  // the samples of the latest long gap between two pieces of work
};

}  // namespace gpu_profile
