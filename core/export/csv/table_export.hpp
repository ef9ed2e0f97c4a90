// Finds the table that the user names, among the job's and the ranks'.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"
#include "core/pipeline/job_analyser.hpp"

namespace gpu_profile::exporting {

struct TableRequest {
  std::string name;        // "ranks/NAME" for the ranks' where the job has one of that name too
  std::vector<int> ranks;  // sorted; none unless the user chose some
};

struct WrittenTable {
  std::string name;  // as it can be asked for
  size_t rows = 0;
  std::vector<Rank> lacking;  // ranks that do not have it
  bool is_complete = true;    // the profile
};

// Throws std::invalid_argument, before it writes, if there is no such table or it is not by rank.
WrittenTable write_table(JobAnalyser& analyser, const std::string& folder,
                         const std::optional<Window>& window, const ExportedJob& job,
                         const TableRequest& request, Output output);

}  // namespace gpu_profile::exporting
