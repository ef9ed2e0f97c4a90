// Finds the traces among files and folders, and reads them side by side.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/import/refusal.hpp"

namespace gpu_profile::importing {

struct Candidate {
  std::string path;
  bool named = false;  // by the user, not found in a folder
};

// Each file once, in natural order within each of `paths`. Throws if a path or folder cannot be read.
std::vector<Candidate> list_candidates(const std::vector<std::string>& paths);

// In lower case, without its folder and without ".gz".
std::string plain_file_name(const std::string& path);

struct LeftOut {
  std::vector<std::string> losses;       // a sentence for each trace that cannot be used
  std::vector<std::string> passed_over;  // the files that are no traces
};

// A file in a folder whose contents do not say what it is was meant to be a trace if its name ends so.
struct TraceEndings {
  std::string_view if_doubtful, if_foreign;
};

// Calls `read` with each candidate's index, on several threads, and returns those for which it threw no
// Refusal. Throws if it refuses a named file.
std::vector<size_t> read_candidates(const std::vector<Candidate>& candidates, TraceEndings endings,
                                    LeftOut& left_out, const std::function<void(size_t)>& read);

}  // namespace gpu_profile::importing
