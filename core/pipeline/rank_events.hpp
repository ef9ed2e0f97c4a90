// One rank's events in one window, within a bound on memory.
#pragma once

#include "core/analysis/ranges/range_tree.hpp"
#include "core/analysis/windows/windows.hpp"
#include "core/load/load_timeline.hpp"

namespace gpu_profile {

class RankEvents {
 public:
  // With no window there are none. `plan` needs no `inner`. Throws if a file cannot be read.
  RankEvents(const ProcessRecording& source, const ProcessInfo& process, const std::optional<Window>& window,
             const Settings& settings, OutlinePlan plan);

  // Of a rank that is too large for memory, this is the outline.
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] const RangeTree& tree() const { return tree_; }
  [[nodiscard]] size_t count() const { return timeline_.event_count(); }

  // For an outline, each use reads the recording again.
  PieceReader pieces();

 private:
  const ProcessRecording& source_;
  const ProcessInfo& process_;
  Interval wanted_;
  size_t piece_events_;
  Timeline timeline_;
  WindowCut cut_;
  RangeTree tree_;
};

}  // namespace gpu_profile
