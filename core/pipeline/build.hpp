// From recordings to the reports in a profile's folder.
#pragma once

#include <optional>

#include "core/pipeline/job_analyser.hpp"
#include "core/report/timeline/plan.hpp"

namespace gpu_profile {

struct BuiltReports {
  Summary summary;
  std::string write_error;        // why some of the files could not be written; empty if all were
  bool has_own_folder = false;    // the window's reports are also in window_folder
  std::string brief_of_window{};  // while the job runs, the log is told of that window alone
};

// By their indices.
struct WindowRange {
  uint32_t first = 1, last = UINT32_MAX;
};

// What `report` may ask of the pages.
struct PageChoice {
  TimelineChoice timeline{};  // for the window that is the result
  bool has_source = true;
};

// Builds the reports of those windows and, in any case, of the last one up to theirs, which also go to
// the top of the folder, and are the result. A range with an end is for a job that runs on.
// Each member of the exchange writes its own ranks'. The root
// writes the summary, and it alone gets a result. Throws if the exchange fails.
std::optional<BuiltReports> build_reports(const std::string& folder, JobAnalyser& analyser,
                                          Exchange& exchange, WindowRange wanted = {},
                                          const PageChoice& page = {});

// Into its own folder alone.
BuiltReports build_earlier_window(const std::string& folder, JobAnalyser& analyser, const Window& window,
                                  const PageChoice& page = {});
std::optional<BuiltReports> build_earlier_window(const std::string& folder, JobAnalyser& analyser,
                                                 Exchange& exchange, const Window& window);

// Writes nothing, so the profile may be somebody else's. Returns the summary and the text of the page.
std::pair<Summary, std::string> build_page(const std::string& folder, JobAnalyser& analyser,
                                           const std::optional<Window>& window, const PageChoice& page);

std::string window_folder(const std::string& folder, uint32_t window);

// False if all that there is to say is that no process used a GPU.
bool is_worth_reporting(const Summary& summary);

// Where a rank's reports are, less ".txt" or ".json".
std::string rank_report_stem(const std::string& folder, const RankIdentity& rank);

// What the job's log says at its end. `shown_folder` is the folder as the user should read it.
std::string closing_message(const BuiltReports& reports, const std::string& shown_folder);

}  // namespace gpu_profile
