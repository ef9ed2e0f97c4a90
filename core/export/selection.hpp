// Which processes and events go into an export.
#pragma once

#include "core/analysis/pass.hpp"
#include "core/export/sink.hpp"
#include "core/pipeline/job_analyser.hpp"

namespace gpu_profile::exporting {

// Of each rank its latest attempt, or else the latest that worked during `span`, if that one did not.
ExportedRanks choose_attempts(const JobAnalyser& analyser, Interval span);

// The events of a rank that touch a stretch of time, whole, with the calls that launched that work and
// the other slices since then.
struct Selection {
  // What is chosen of one of the timeline's lists.
  struct Slices {
    SliceList list;
    const std::vector<Slice>& all;
    std::vector<Index> chosen{};  // by start
  };

  Selection(const RankInput& input, Interval asked);

  const RankInput& rank;
  Interval wanted;
  Interval span;                        // what was wanted of the window
  Interval host_span;                   // the same from the first launch on
  std::vector<Index> work;              // in the timeline, by start
  std::vector<Slices> slices;           // in the order of SliceList
  std::vector<MeetingPart> meetings{};  // by collective; for a format that asks for them

  [[nodiscard]] size_t size() const;
  // What a rank has also in the middle of a stall, where that size is 0.
  [[nodiscard]] size_t samples() const;
  [[nodiscard]] bool lies_between_work() const;
};

// Also true of an event with no length that lies in `span`.
inline bool touches(Interval event, Interval span) {
  return event.start < span.end && (event.end > span.start || event.start >= span.start);
}

}  // namespace gpu_profile::exporting
