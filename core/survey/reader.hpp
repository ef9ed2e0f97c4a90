// Reads a summary.json or a digest, which anybody may have written.
#pragma once

#include <sys/types.h>

#include "core/survey/digest.hpp"

namespace gpu_profile {

struct Surveyed {
  std::string path;  // of the profile's folder, or of the digest
  bool is_digest = false;
  bool is_kept_current = false;  // by the job while it runs, as a digest is and a report is not
  uid_t owner = 0;               // by the file system
  Time written{0};               // the same, on the wall clock
  Digest digest;
  std::string first_finding{};  // as the report words it; a digest does not have that
};

// Throws std::runtime_error with the reason to skip it. It follows no link, and waits for no FIFO.
Surveyed read_surveyed(const std::string& file);

}  // namespace gpu_profile
