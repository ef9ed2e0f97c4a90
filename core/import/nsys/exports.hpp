// Tells the files of Nsight Systems from others, and says how a report becomes an export that can be read.
#pragma once

#include "core/import/files.hpp"

namespace gpu_profile::nsys {

inline constexpr std::string_view sqlite_magic{"SQLite format 3\0", 16};

struct SortedFiles {
  std::vector<importing::Candidate> databases;
  std::vector<importing::Candidate> reports;  // those whose export is not among the databases
  std::vector<importing::Candidate> others;
};

// By how a file begins or, if that does not tell, by its name.
SortedFiles sort_files(const std::vector<importing::Candidate>& candidates);

// A sentence that ends with the command.
std::string how_to_export(const std::string& report);

importing::Refusal not_an_export(const std::string& evidence, importing::Refusal::Cause cause);

}  // namespace gpu_profile::nsys
