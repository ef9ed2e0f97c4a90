// Finds the traces among files and folders, and converts them side by side.
#pragma once

#include <string>
#include <vector>

#include "core/import/kineto/trace.hpp"

namespace gpu_profile::kineto {

struct Candidate {
  std::string path;
  bool named = false;  // by the user, not found in a folder
};

// Each file once, in natural order within each of `paths`. Throws if a path or folder cannot be read.
std::vector<Candidate> list_candidates(const std::vector<std::string>& paths);

struct ConvertedTraces {
  std::vector<Trace> traces;
  std::vector<std::string> losses;       // a sentence for each trace that cannot be used
  std::vector<std::string> passed_over;  // the files that are no traces
};

// Leaves the drafts in `scratch_folder`. Throws if a named file gives no trace.
ConvertedTraces convert_candidates(const std::vector<Candidate>& candidates,
                                   const std::string& scratch_folder);

}  // namespace gpu_profile::kineto
