// Runs all passes over timelines that were written by hand.
#pragma once

#include "core/analysis/passes.hpp"
#include "core/analysis/replay/sample.hpp"
#include "core/analysis/steps/survey.hpp"
#include "core/pipeline/replay_across.hpp"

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
  summary.programs[0].replay.sample = choose_steps(summary.programs[0], timelines.size() * first.work.size());
  std::vector<RankGraphs> graphs;
  LocalExchange local;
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
    graphs.push_back(report.details.take<RankGraphs>());
    summary.ranks.push_back(from_wire<RankSummary>(to_wire(report.summary)));
    summary.totals.add(from_wire<Totals>(to_wire(report.totals)));
    summary.steady_totals.add(std::move(report.steady_totals));
  }
  judge_programs({}, summary);
  replay_across(local, summary.programs, summary.ranks_by_program(), {std::move(graphs)});
  conclude({}, summary);
  return summary;
}

}  // namespace unit
