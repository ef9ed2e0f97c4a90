// Builds a job's reports window by window while it runs, and once more at its end.
//
// The agent shares the job's memory limit. So while the job runs, a build keeps the whole process within a
// small bound, and a window that does not fit is put off until the end.
#pragma once

#include <set>

#include "core/load/description_cache.hpp"
#include "core/pipeline/build.hpp"

namespace gpu_profile {

inline constexpr uint64_t agent_memory_bound = 64'000'000;

// Each member of the exchange has one, and all make the same calls in the same order. The root alone gets
// results. The calls throw if the exchange fails.
class WindowBuilder {
 public:
  // `shown_folder` is the folder as the user should read it.
  WindowBuilder(std::string folder, std::string shown_folder, uint64_t memory = agent_memory_bound)
      : folder_(std::move(folder)), shown_folder_(std::move(shown_folder)), memory_(memory) {}

  // What one member has to read, and what it knows of its node.
  struct Input {
    Exchange& exchange;
    std::vector<std::string> recordings;
    NodeNotes notes{};
  };

  // The windows up to `last` that it has not seen yet. Returns what the job's log is to say; empty if
  // nothing.
  std::string build_closed(const Input& input, uint32_t last);

  // The last window, and any others that have no report yet. Those that were put off may take half of the
  // time; the result has a problem that names any that are left.
  std::optional<BuiltReports> build_last(const Input& input, Deadline deadline);

 private:
  // Returns false if it does not fit. `built` gets the result, if there is such a window.
  bool build_within_bound(const Input& input, uint32_t index, const AnalysisBudget& budget,
                          std::optional<BuiltReports>& built);
  // Completes "... would take".
  [[nodiscard]] std::string put_off_text(uint32_t index) const;

  const std::string folder_, shown_folder_;
  const uint64_t memory_;
  DescriptionCache descriptions_;
  uint32_t seen_ = 0;
  std::set<uint32_t> put_off_;
};

}  // namespace gpu_profile
