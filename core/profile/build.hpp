// From recordings to the reports in a profile's folder. The same code runs spread over the agents at
// the end of a job, and on threads in `gpu-profile report`.
#pragma once

#include <optional>

#include "core/analysis/results.hpp"
#include "core/profile/exchange.hpp"

namespace gpu_profile {

struct BuiltReports {
  Summary summary;
  std::string write_error;  // why some of the files could not be written; empty if all were
};

// Each member of the exchange brings the recordings of its own hosts, and writes their ranks'
// reports. The root writes the summary, and it alone gets a result.
// `known_problems` are those that the caller may have been unable to write to a recording.
// Throws if the exchange fails, or if the recordings are of several profiles.
std::optional<BuiltReports> build_reports(const std::string& folder,
                                          const std::vector<std::string>& recordings, Exchange& exchange,
                                          const std::vector<Problem>& known_problems = {});

// False if all that there is to say is that no process used a GPU.
bool is_eventful(const Summary& summary);

// Where a rank's reports are, less ".txt" or ".json".
std::string rank_report_stem(const std::string& folder, const RankIdentity& rank);

// What the job's log says at its end. `shown_folder` is the folder as the user should read it.
std::string closing_message(const BuiltReports& reports, const std::string& shown_folder);

}  // namespace gpu_profile
