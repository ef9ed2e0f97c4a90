// What differs between two runs: the command line, the labels and the versions.
#pragma once

#include "core/model/run.hpp"

namespace gpu_profile {

struct RunChange {
  std::string kind;  // "command", "label" or "version"
  std::string name;  // empty for the command
  // Nothing where that run has none. Of the command, only the arguments that the other lacks.
  std::optional<std::string> before, after;
};

// What a recording could not tell, as an import cannot tell its command, is no change.
std::vector<RunChange> run_changes(const RunInfo& before, const RunInfo& after);

}  // namespace gpu_profile
