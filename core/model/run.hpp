// What was run: the command line, the user's labels, and the versions of the software and the GPU.
#pragma once

#include "core/model/inventory.hpp"

namespace gpu_profile {

struct RankSummary;

struct VersionOnRanks {
  std::string version;
  std::vector<Rank> ranks;
};

struct RunInfo {
  std::vector<std::string> command;  // of the lowest rank; empty if it is not known
  Fields labels;
  // By what they are versions of. Each has the lowest rank's first, and more only where ranks differ.
  std::map<std::string, std::vector<VersionOnRanks>> versions;
};

// From the last attempt of each rank. `ranks` are in order.
RunInfo describe_run(const std::vector<const RankSummary*>& ranks, Fields labels);

// "2.11.0", or where ranks differ "2.11.0 (ranks 0-3) but 2.10.0 (rank 4)".
std::string version_text(const std::vector<VersionOnRanks>& versions);

}  // namespace gpu_profile
