// The tracks of one thread or stream. A slice goes to the first in which it nests; Perfetto shows tracks of
// one name together.
#pragma once

#include "core/base/intervals.hpp"
#include "core/export/perfetto/packets.hpp"

namespace gpu_profile::exporting {

class Lanes {
 public:
  // Slices lie at most `deepest` deep.
  Lanes(Packets& packets, std::string name, size_t deepest)
      : packets_(packets), name_(std::move(name)), deepest_(deepest) {}

  // In the order of their starts. Returns the track.
  Packets::Track add(Interval span, const Packets::SliceLabel& label) {
    auto lane = lanes_.begin();
    for (; lane != lanes_.end(); ++lane) {
      close(*lane, span.start);
      if (lane->ends.empty() || (lane->ends.size() < deepest_ && span.end <= lane->ends.back().time)) break;
    }
    if (lane == lanes_.end()) lane = lanes_.insert(lane, {packets_.add_track(name_), {}});
    packets_.begin(lane->track, span.start, label);
    lane->ends.push_back({span.end, label.meetings_at_end});
    return lane->track;
  }

  void finish() {
    for (Lane& lane : lanes_) close(lane, never);
  }

 private:
  struct End {
    Time time;
    std::vector<uint64_t> meetings;
  };
  struct Lane {
    Packets::Track track;
    std::vector<End> ends;  // of the open slices
  };

  void close(Lane& lane, Time until) {
    for (; !lane.ends.empty() && lane.ends.back().time <= until; lane.ends.pop_back())
      packets_.end(lane.track, lane.ends.back().time, lane.ends.back().meetings);
  }

  Packets& packets_;
  std::string name_;
  size_t deepest_;
  std::vector<Lane> lanes_;
};

}  // namespace gpu_profile::exporting
