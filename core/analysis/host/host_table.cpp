#include "core/analysis/host/host_table.hpp"

#include "core/analysis/host/idle_lines.hpp"
#include "core/model/imports.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_host_rows_in_text = 10;

// `ranks` is how many the rows are the sum of.
Table host_table(const HostRows& sums, const Program& program, size_t ranks, bool counts_samples) {
  using Row = HostRows::Row;
  std::vector<Row> rows = sums.costliest_first();
  std::stable_sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return std::pair(a.second.total, a.second.otherwise) > std::pair(b.second.total, b.second.otherwise);
  });
  TableOf table("host_table", rows);
  table.field("function", [](const Row& row) { return null_if_empty(row.first.first.function); });
  table.field("file", [](const Row& row) { return null_if_empty(row.first.first.file); });
  table.field("line",
              [](const Row& row) { return row.first.first.line == 0 ? Json() : Json(row.first.first.line); });
  table.column("", "line", Unit::text, [](const Row& row) {
    const auto& [frame, reason] = row.first;
    return !frame.function.empty() ? frame_text(frame) : reason.empty() ? "(no sample)" : "(no stack)";
  });
  table.column("reason", "reason", Unit::text,
               [](const Row& row) { return null_if_empty(row.first.second); });
  table.column("idle_ns", "GPU idle", Unit::time,
               [&](const Row& row) { return divided(row.second.total, ranks); });
  if (program.steps)
    table.column("", "a step", Unit::time,
                 [&](const Row& row) { return program.per_step(divided(row.second.total, ranks)); });
  table.column("samples", "samples", Unit::count,
               [&](const Row& row) { return counts_samples ? Json(row.second.samples) : Json(); });
  table.column("other_idle_ns", Heading::on_page("In other phases"), Unit::time,
               [&](const Row& row) { return divided(row.second.otherwise, ranks); });
  return table;
}

HostRows in_steady_steps(HostRows sums) {
  std::erase_if(sums.rows, [](const auto& row) { return row.second.total == Time(0); });
  return sums;
}

std::string host_title(const Program& program) {
  return "What the host did while the GPU waited for it" + program.scope();
}

}  // namespace

void add_rank_host_table(const RankReport& report, const Program& program, Tables& tables) {
  const auto& sums = report.steady_totals.get<HostRows>();
  const bool counts_samples = !is_from_kineto(report.summary.process);
  Table& all = tables.emplace_back(host_table(sums, program, 1, counts_samples));
  all.in_json = true;
  all.is_known = report.summary.get<IdleLines>().has_samples;
  tables.emplace_back(host_table(in_steady_steps(sums), program, 1, counts_samples)).text = {
      {host_title(program), most_host_rows_in_text, " (the costliest {} of {} lines)"}};
}

void add_job_host_table(const Summary& summary, Tables& tables) {
  const RankGroup ranks = summary.main_ranks();
  const auto sampled =
      static_cast<size_t>(std::count_if(ranks.begin(), ranks.end(), [](const RankSummary* rank) {
        return rank->get<IdleLines>().has_samples;
      }));
  if (sampled == 0) return;
  const auto& sums = summary.steady_totals.get<HostRows>();
  const bool counts_samples = !is_from_kineto(ranks[0]->process);
  tables.emplace_back(host_table(in_steady_steps(sums), summary, sampled, counts_samples)).text = {
      {host_title(summary) + (sampled > 1 ? ", for the average rank" : ""), most_host_rows_in_text,
       " (the costliest {} of {} lines)"}};
  tables.emplace_back(host_table(sums, summary, sampled, counts_samples)).page = {
      {host_title(summary) + ", for the average rank.", most_page_rows,
       " These are the costliest {} of {} lines."},
      "host",
      "Host code",
      "lines",
      "The GPU never waited for the host."};
}

}  // namespace gpu_profile
