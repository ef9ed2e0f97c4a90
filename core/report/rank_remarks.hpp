// What a table of grouped ranks knows of each beside its figures: its role, and what the report says of it.
#pragma once

#include "core/model/summary.hpp"

namespace gpu_profile {

// Which of the report's statements belong beside a table.
enum class RemarksOn : uint8_t { gpu_time, memory, watch };

struct RemarkedRank {
  const RankSummary* rank = nullptr;
  std::optional<int> stage{};          // of its pipeline, from 0
  std::vector<std::string> role{};     // what else sets it apart by design, such as "program 2"
  std::vector<std::string> remarks{};  // such as "named by finding 1 (straggler)"
  bool is_blamed = false;              // one of them is of a finding or an alert
};

struct RemarkedRanks {
  std::vector<RemarkedRank> rows;  // in the order of the ranks
  // What is said of so many that it makes none of them odd, with their rows. Nothing that is said of all.
  std::vector<std::pair<std::string, std::vector<size_t>>> widespread;
};

RemarkedRanks remarked_ranks(const Summary& summary, const RankGroup& ranks, RemarksOn subject);

}  // namespace gpu_profile
