#include "core/analysis/passes.hpp"

#include "core/analysis/collectives/pass.hpp"
#include "core/analysis/copies_and_calls/pass.hpp"
#include "core/analysis/counters/pass.hpp"
#include "core/analysis/gpu_time/pass.hpp"
#include "core/analysis/hangs/pass.hpp"
#include "core/analysis/host/pass.hpp"
#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/problems/pass.hpp"
#include "core/analysis/ranges/pass.hpp"
#include "core/analysis/stragglers/pass.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

const std::vector<ListedPass>& passes() {
  static const std::vector<ListedPass> all{
      {"collectives", collectives_pass, {}},
      {"gpu_time", gpu_time_pass, {"collectives"}},
      {"kernels", kernels_pass, {}},
      {"copies_and_calls", copies_and_calls_pass, {}},
      {"counters", counters_pass, {"gpu_time"}},
      {"ranges", ranges_pass, {"kernels", "counters"}},
      {"host", host_delays_pass, {"gpu_time", "ranges"}},
      {"stragglers", stragglers_pass, {"collectives", "kernels", "counters", "host"}},
      {"host", host_findings_pass, {"stragglers"}},
      {"problems", problems_pass, {"kernels", "counters", "ranges"}},
      {"hangs", hangs_pass, {"ranges", "problems"}},
  };
  return all;
}

namespace {

// A collector notices a loss when it next writes, which is well within this.
constexpr Time time_to_notice_loss = 1s;

RankSummary summary_of_process(const RankInput& rank) {
  RankSummary summary;
  summary.identity = rank.identity;
  summary.source = rank.source;
  summary.process = rank.process;
  summary.process.damaged |= rank.timeline.lacks_chunks;
  for (const auto& [noticed, count] : rank.process.losses) {
    if (rank.window && noticed >= rank.window->span.start &&
        noticed <= rank.window->recorded_until() + time_to_notice_loss)
      summary.process.dropped += count;
  }
  return summary;
}

}  // namespace

RankReport analyse_rank(const RankInput& rank) {
  RankReport report{summary_of_process(rank), rank.own_steps, {}, {}, {}};
  std::vector<std::unique_ptr<RankReader>> readers;
  for (const ListedPass& listed : passes()) {
    if (listed.pass.read_rank != nullptr) readers.push_back(listed.pass.read_rank(rank));
  }
  rank.pieces([&](const Timeline& piece) {
    LocalResults shared;
    for (const auto& reader : readers) reader->add(piece, shared);
    if (piece.share.end != never) return;
    for (const auto& reader : readers) reader->finish(piece, report);
  });
  sort_by_cost(report.findings);
  return report;
}

void conclude(const Inventory& inventory, Summary& summary) {
  for (const ListedPass& listed : passes()) {
    if (listed.pass.conclude != nullptr) listed.pass.conclude(inventory, summary);
  }
  sort_by_cost(summary.findings);
}

Tables rank_tables(const RankReport& report) {
  Tables tables;
  for (const ListedPass& listed : passes()) {
    if (listed.pass.add_rank_tables != nullptr) listed.pass.add_rank_tables(report, tables);
  }
  return tables;
}

Tables job_tables(const Summary& summary) {
  Tables tables;
  for (const ListedPass& listed : passes()) {
    if (listed.pass.add_job_tables != nullptr) listed.pass.add_job_tables(summary, tables);
  }
  return tables;
}

}  // namespace gpu_profile
