// Replays each program, with each stretch of its steps on another member.
#pragma once

#include "core/analysis/replay/pass.hpp"
#include "core/pipeline/exchange.hpp"

namespace gpu_profile {

// `own` has the graphs of this member's ranks, by program. The root alone has `ranks`, also by program, and
// its programs have their findings and get the savings.
void replay_across(Exchange& exchange, std::vector<Program>& programs, const std::vector<RankGroup>& ranks,
                   std::vector<std::vector<RankGraphs>> own);

}  // namespace gpu_profile
