// Which processes and events go into an export.
#pragma once

#include "core/analysis/pass.hpp"
#include "core/pipeline/job_analyser.hpp"

namespace gpu_profile::exporting {

struct ChosenRank {
  const RankIdentity& identity;
  const ProcessInfo& process;
  const CommunicatorRanks& communicator_ranks;
};

using ChosenRanks = std::map<Rank, ChosenRank>;

// Of each rank its latest attempt, or else the latest that worked during `span`, if that one did not.
ChosenRanks choose_attempts(const JobAnalyser& analyser, Interval span);

// The events of a rank that touch a stretch of time, whole, with the calls that launched that work and
// the ranges since then.
struct Selection {
  Selection(const RankInput& input, Interval wanted);

  const RankInput& rank;
  const Timeline& timeline;
  Interval span;                           // what was wanted of the window
  Interval host_span;                      // the same from the first launch on
  std::vector<Index> work, calls, ranges;  // in the timeline, by start

  [[nodiscard]] size_t size() const { return work.size() + calls.size() + ranges.size(); }
  // Calls `visit` with the span and the value of each sample in that time.
  void for_each_sample(const CounterTrack& track, const auto& visit) const {
    for (size_t sample = 0; sample < track.spans.size(); ++sample) {
      if (track.spans[sample].within(span).length() > Time(0))
        visit(track.spans[sample], track.values[sample]);
    }
  }
  // nullptr unless it is a communication kernel.
  [[nodiscard]] const Collective* collective_of(Index work_index) const;
  // nullptr unless it is a call of MPI.
  [[nodiscard]] const Collective* collective_of(const Slice& range) const;

 private:
  std::map<Index, const Collective*> kernel_collectives_;
  std::map<std::pair<Time, Time>, const Collective*> mpi_operations_;
};

// Also true of an event with no length that lies in `span`.
inline bool touches(Interval event, Interval span) {
  return event.start < span.end && (event.end > span.start || event.start >= span.start);
}

// 0 for work whose launch was not recorded.
inline uint32_t correlation_id(Index call) {
  return call == no_index ? 0 : call + 1;
}

inline bool is_memset(const WorkConfig& config) {
  return config.from == recording::Memory::fill;
}

inline bool is_host_memory(recording::Memory memory) {
  return memory == recording::Memory::pageable || memory == recording::Memory::pinned ||
         memory == recording::Memory::host;
}

}  // namespace gpu_profile::exporting
