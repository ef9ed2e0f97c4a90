// A table of many ranks as text: a row for each set of like ranks, and a sentence on each odd one.
#pragma once

#include "core/model/table.hpp"
#include "core/report/like_rows.hpp"
#include "core/report/rank_remarks.hpp"

namespace gpu_profile {

struct RankFigure : RowFigure {
  std::string heading;
  Unit unit = Unit::count;
};

// The table's rows, and the lines below them. The figures are by row of `ranks`.
std::string grouped_ranks_text(const RemarkedRanks& ranks, const std::vector<RankFigure>& figures);

}  // namespace gpu_profile
