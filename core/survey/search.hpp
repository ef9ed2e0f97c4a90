// Finds the profiles and digests under some folders, and reads them.
#pragma once

#include "core/survey/reader.hpp"

namespace gpu_profile {

struct Skipped {
  std::string path, reason;
};

struct SearchResult {
  std::vector<Surveyed> read;  // by path; a profile that was found with its digest is there once
  std::vector<Skipped> skipped;
};

// Each of `paths` is a folder, a summary.json or a digest. Throws if one does not exist.
SearchResult search_profiles(const std::vector<std::string>& paths);

}  // namespace gpu_profile
