// Runs all passes over timelines that were written by hand.
#pragma once

#include "core/analysis/passes.hpp"
#include "core/analysis/steps/survey.hpp"

namespace unit {

using namespace gpu_profile;

// Of a job with a rank for each timeline, and no collectives.
inline Summary summary_of(const std::vector<Timeline>& timelines, ProcessInfo process = {}) {
  process.host = "n1";
  process.ended = true;
  Summary summary;
  summary.window = Window{1, timelines[0].window, recording::StopCause::duration};
  const Timeline& first = timelines[0];
  summary.programs = programs_of(
      {survey_of_rank({}, process, first, find_steps(first, build_range_tree(first), {}))}, first.window, {});
  for (const Timeline& timeline : timelines) {
    const PieceReader pieces = [&](const PieceVisitor& visit) { visit(timeline); };
    RankIdentity identity;
    identity.rank = Rank{static_cast<int>(summary.ranks.size())};
    RankReport report = analyse_rank({identity,
                                      "order",
                                      process,
                                      {},
                                      summary.window,
                                      timeline,
                                      build_range_tree(timeline),
                                      pieces,
                                      {},
                                      {},
                                      summary.programs[0]});
    summary.ranks.push_back(from_wire<RankSummary>(to_wire(report.summary)));
    summary.totals.add(from_wire<Totals>(to_wire(report.totals)));
    summary.steady_totals.add(std::move(report.steady_totals));
  }
  conclude({}, summary);
  return summary;
}

}  // namespace unit
