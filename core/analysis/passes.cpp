#include "core/analysis/passes.hpp"

#include "core/analysis/account/pass.hpp"
#include "core/analysis/collectives/pass.hpp"
#include "core/analysis/communication/pass.hpp"
#include "core/analysis/copies_and_calls/pass.hpp"
#include "core/analysis/counters/pass.hpp"
#include "core/analysis/efficiency/pass.hpp"
#include "core/analysis/gpu_time/pass.hpp"
#include "core/analysis/hangs/pass.hpp"
#include "core/analysis/host/pass.hpp"
#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/layout/pass.hpp"
#include "core/analysis/libraries/pass.hpp"
#include "core/analysis/memory/pass.hpp"
#include "core/analysis/operators/pass.hpp"
#include "core/analysis/problems/pass.hpp"
#include "core/analysis/ranges/pass.hpp"
#include "core/analysis/replay/pass.hpp"
#include "core/analysis/stragglers/pass.hpp"
#include "core/analysis/uneven_steps/pass.hpp"
#include "core/analysis/usage/pass.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {

const std::vector<ListedPass>& passes() {
  static const std::vector<ListedPass> all{
      {"collectives", collectives_pass, {}},
      {"gpu_time", gpu_time_pass, {"collectives"}},
      {"layout", layout_pass, {"collectives", "gpu_time"}},
      {"memory", memory_levels_pass, {}},
      {"usage", usage_pass, {"gpu_time"}},
      {"kernels", kernels_pass, {}},
      {"copies_and_calls", copies_and_calls_pass, {}},
      {"operators", operators_pass, {"kernels", "gpu_time"}},
      {"libraries", libraries_pass, {"kernels", "operators"}},
      {"counters", counters_pass, {"gpu_time"}},
      {"ranges", ranges_pass, {"kernels", "counters"}},
      {"host", host_delays_pass, {"gpu_time", "ranges"}},
      {"stragglers", stragglers_pass, {"collectives", "gpu_time", "layout", "kernels", "counters", "host"}},
      {"uneven_steps", uneven_steps_pass, {"host", "stragglers"}},
      {"host", host_findings_pass, {"stragglers", "uneven_steps"}},
      {"communication", communication_pass, {"layout", "stragglers"}},
      {"memory", memory_findings_pass, {"layout", "host"}},
      {"efficiency", efficiency_pass, {"kernels", "operators", "memory"}},
      {"account", account_pass, {"gpu_time", "stragglers", "uneven_steps", "host"}},
      {"replay", replay_pass, {"collectives", "host", "efficiency"}},
      {"problems", problems_pass, {"kernels", "counters", "ranges", "host"}},
      {"hangs", hangs_pass, {"ranges", "host", "problems"}},
      {"memory", out_of_memory_pass, {"hangs"}},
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
  RankReport report{summary_of_process(rank), rank.own_steps, {}, {}, {}, {}};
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
  for (const ListedPass& listed : passes()) {
    if (listed.pass.judges_rank_alone)
      listed.pass.judge({rank.program, {&report.summary}, report.totals}, report.findings);
  }
  return report;
}

void judge_programs(const Inventory& inventory, Summary& summary) {
  const Time clock_error = error_between_clocks(inventory).value_or(Time(0));
  for (size_t index = 0; RankGroup & ranks : summary.ranks_by_program()) {
    Program& program = summary.programs[index++];
    for (const ListedPass& listed : passes()) {
      if (listed.pass.describe != nullptr) listed.pass.describe(ranks, program);
    }
    const Judged judged{program, std::move(ranks), summary.totals, clock_error};
    for (const ListedPass& listed : passes()) {
      if (listed.pass.judge != nullptr) listed.pass.judge(judged, program.findings);
    }
  }
}

void conclude(const Inventory& inventory, Summary& summary) {
  static_cast<Program&>(summary) = summary.programs.at(summary.longest_program);
  for (const ListedPass& listed : passes()) {
    if (listed.pass.conclude != nullptr) listed.pass.conclude(inventory, summary);
  }
  sort_by_gain(summary.findings);
}

Tables rank_tables(const RankReport& report, const Program& program) {
  Tables tables;
  for (const ListedPass& listed : passes()) {
    if (listed.pass.add_rank_tables != nullptr) listed.pass.add_rank_tables(report, program, tables);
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
