// What a report says beyond its own window: the alerts, what the watch saw, and the other windows.
#pragma once

#include "core/analysis/watch/watched_steps.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

struct JudgedStalls {
  // What they are. Only a fault can be a finding.
  enum class Kind : uint8_t { fault, start_up, other_work, may_await_requests };

  WatchedStalls seen;
  Kind kind = Kind::fault;
  Finding finding;
  bool is_costly = false;  // enough so for a finding
};

struct JudgedSlowdown {
  Slowdown seen;
  std::optional<Where> line;  // that grew, also if it only waits
  Finding finding;
  bool is_costly = false;
};

// What changed before a window that a slowdown opened.
struct WindowChange {
  JudgedSlowdown slowdown;
  std::optional<size_t> finding;  // the place of the report's finding that agrees
  std::string text;
};

// One window, as the list of all has it.
struct WindowRow {
  uint32_t index = 0;
  Interval span{};
  std::string folder{};     // of its reports, from that of the list
  std::string opened_by{};  // empty if that is not known
  std::optional<uint64_t> steps{};
  std::optional<Time> mean_step{}, median_step{};
  std::map<std::string, double> shares{};      // by TimePart::field
  std::string finding_kind{}, finding_text{};  // of the first, if it has one
};

struct WholeRun {
  std::vector<Alert> alerts;
  std::optional<WindowChange> change;
  std::vector<WindowRow> windows;  // in order; while the job runs, only the latest ones

  // These are only in the top report of a job that was to be watched.
  std::shared_ptr<const RunWatch> watch;
  std::optional<WatchedSteps> steps;
  std::vector<JudgedStalls> stalls;
  std::vector<JudgedSlowdown> slowdowns;
  bool awaits_slowdown = false;  // which would open a window
  bool wants_no_steps = false;   // by --gpu-profile-step=none
};

// An empty one for a summary that has none.
inline const WholeRun& whole_run_of(const Summary& summary) {
  static const WholeRun none;
  return summary.whole_run ? *summary.whole_run : none;
}

// Whether the watch is all that the report has to go by.
inline bool is_watch_alone(const Summary& summary) {
  return whole_run_of(summary).watch && !summary.window;
}

}  // namespace gpu_profile
