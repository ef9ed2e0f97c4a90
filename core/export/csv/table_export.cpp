#include "core/export/csv/table_export.hpp"

#include "core/base/text.hpp"
#include "core/export/csv/report_tables.hpp"
#include "core/export/csv/table_csv.hpp"
#include "core/export/profile_reader.hpp"

namespace gpu_profile::exporting {
namespace {

const std::string of_ranks = "ranks/";

std::invalid_argument no_such_table(const std::string& asked, const Tables& of_job,
                                    const std::set<std::string>& rank_names) {
  std::set<std::string> job_names;
  for (const Table& table : of_job) {
    if (table.is_known) job_names.insert(table.name);
  }
  std::vector<std::string> for_ranks;
  for (const std::string& name : rank_names)
    for_ranks.push_back(job_names.contains(name) ? of_ranks + name : name);
  return std::invalid_argument(
      fmt::format("--table={} is not a table of this profile. The job's are {}{}", asked,
                  join({job_names.begin(), job_names.end()}, ", "),
                  for_ranks.empty() ? "" : ". Each rank's are " + join(for_ranks, ", ")));
}

}  // namespace

WrittenTable write_table(JobAnalyser& analyser, const std::string& folder,
                         const std::optional<Window>& window, const ExportedJob& job,
                         const TableRequest& request, Output output) {
  std::string name = lower_case(trim(request.name));
  std::ranges::replace(name, '-', '_');
  const bool names_ranks = name.starts_with(of_ranks);
  if (names_ranks) name.erase(0, of_ranks.size());

  std::set<std::string> rank_names, known_rank_names;
  std::map<Rank, TableCells> by_rank;
  std::mutex mutex;
  const Summary summary =
      analyse_profile(analyser, folder, window, [&](const RankInput& rank, const RankReport& report) {
        if (!is_exported(rank.identity, job)) return;
        const Tables tables = all_rank_tables(report, rank.program, window);
        const auto table = std::ranges::find(tables, name, &Table::name);
        std::optional<TableCells> cells;
        if (table != tables.end() && table->is_known) cells.emplace(*table, rank.identity.rank);
        const std::lock_guard lock(mutex);
        for (const Table& each : tables) {
          rank_names.insert(each.name);
          if (each.is_known) known_rank_names.insert(each.name);
        }
        if (cells) by_rank.emplace(rank.identity.rank, std::move(*cells));
      });

  Tables of_job = all_job_tables(summary);
  const auto table = names_ranks ? of_job.end() : std::ranges::find(of_job, name, &Table::name);
  WrittenTable written{name, 0, {}, summary.complete};
  std::vector<TableCells> cells;
  if (rank_names.contains(name) && (table == of_job.end() || !request.ranks.empty())) {
    written.name = of_ranks + name;
    for (auto& [rank, own] : by_rank) cells.push_back(std::move(own));
    std::ranges::copy_if(job.wanted, std::back_inserter(written.lacking),
                         [&](Rank rank) { return !by_rank.contains(rank); });
  } else if (table == of_job.end()) {
    throw no_such_table(request.name, of_job, known_rank_names);
  } else if (!request.ranks.empty() && !keep_rows_of(request.ranks, *table)) {
    throw std::invalid_argument("--table=" + name +
                                " is of the whole job and has no column of ranks; leave out --ranks");
  } else if (table->is_known) {
    cells.emplace_back(*table);
  }
  if (cells.empty()) {
    throw std::runtime_error(fmt::format("{} has no table {}{}: what it is made from was not recorded",
                                         folder, name, request.ranks.empty() ? "" : " of those ranks"));
  }
  for (const TableCells& part : cells) written.rows += part.rows;
  write_tables(cells, output);
  output.finish();
  return written;
}

}  // namespace gpu_profile::exporting
