// The table of passes, and the functions that run them in its order.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

struct ListedPass {
  std::string_view folder;
  const Pass& pass;
  std::vector<std::string_view> needs;  // the folders of the earlier passes whose results or code it uses
};

const std::vector<ListedPass>& passes();

RankReport analyse_rank(const RankInput& rank);

// Adds each program's findings. The replay then gives them their savings.
void judge_programs(const Inventory& inventory, Summary& summary);

// Makes the summary that of the longest program, and adds the problems.
void conclude(const Inventory& inventory, Summary& summary);

Tables rank_tables(const RankReport& report, const Program& program);
Tables job_tables(const Summary& summary);

}  // namespace gpu_profile
