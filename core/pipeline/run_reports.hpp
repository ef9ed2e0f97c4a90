// Gives each summary of one build its part of the watch, and the list of windows. It is for the root alone.
#pragma once

#include "core/analysis/watch/whole_run.hpp"

namespace gpu_profile {

// Whether the window's reports also have a folder of their own, in which no later window replaces them.
bool has_own_folder(const std::string& folder, const Window& window, const Settings& settings, bool job_runs);

class RunReports {
 public:
  // Reads the watch's file, if there is one.
  RunReports(std::string folder, const Inventory& inventory);

  // For the reports in the folder of the summary's window.
  void fill_own(Summary& summary);

  // For the top reports, which list `windows` up to the summary's. While the job runs they list the latest
  // ones alone, so that a late window costs what an early one does; `windows` may then lack earlier ones.
  void fill_top(Summary& summary, const std::vector<Window>& windows, bool job_runs);

 private:
  [[nodiscard]] std::string opened_by(const Window& window) const;
  [[nodiscard]] std::optional<WindowRow> kept_row(uint32_t index) const;
  [[nodiscard]] std::vector<WindowRow> rows_up_to(uint32_t last, const std::vector<Window>& windows,
                                                  bool job_runs) const;
  void add_problem_of_watch(Summary& summary) const;

  std::string folder_;
  Settings settings_;
  bool is_imported_;
  std::shared_ptr<const RunWatch> watch_;
  std::string watch_error_;
  std::map<uint32_t, WindowRow> rows_;  // of this build
};

}  // namespace gpu_profile
