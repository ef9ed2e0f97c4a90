#include "core/analysis/uneven_steps/pass.hpp"

#include "core/analysis/uneven_steps/drift.hpp"
#include "core/analysis/uneven_steps/slow_steps.hpp"

namespace gpu_profile {
namespace {

void find_uneven_steps(const Judged& judged, Findings& findings) {
  RankGroup ranks = judged.ranks;
  std::erase_if(ranks, [](const RankSummary* rank) { return rank->has_holes() || !rank->steady.span; });
  if (!judged.program.steps || ranks.empty()) return;
  find_slow_steps(*judged.program.steps, judged.program.grid, ranks, judged.totals.get<LineBook>(), findings);
  find_drift(*judged.program.steps, judged.program.grid, ranks, judged.totals.get<LineBook>(), findings);
}

}  // namespace

const Pass uneven_steps_pass{.judge = find_uneven_steps, .judges_rank_alone = true};

}  // namespace gpu_profile
