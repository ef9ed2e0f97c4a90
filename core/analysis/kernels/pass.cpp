#include "core/analysis/kernels/pass.hpp"

#include <fmt/core.h>

#include "core/analysis/kernels/kernel_table.hpp"
#include "core/model/table.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// The summary is meant to fit a screen or two. The rank reports have every kernel with its whole name.
constexpr size_t most_kernels_of_job = 15;
constexpr size_t longest_kernel_in_summary = 80;
constexpr size_t longest_kernel_on_page = 300;

class KernelsReader final : public RankReader {
 public:
  explicit KernelsReader(const RankInput& /*rank*/) {}

  void add(const Timeline& piece, LocalResults& /*shared*/) override { sums_.add(piece); }

  void finish(const Timeline& last_piece, RankReport& report) override {
    if (report.summary.process.reduced) return;
    std::vector<KernelRow> rows = std::move(sums_).table(last_piece.names);
    KernelTotals totals;
    for (const KernelRow& row : rows) totals.rows[row.name] = {row.calls, row.total};
    report.totals.put(std::move(totals));
    report.details.put(std::move(rows));
  }

 private:
  KernelSums sums_;
};

KernelTotal sum_of_kernels(const Totals& totals) {
  KernelTotal sum;
  for (const auto& [name, kernel] : totals.get<KernelTotals>().rows) sum += kernel;
  return sum;
}

// The columns that a rank's table and the job's have in common. `all` is the time of every kernel.
TableOf<KernelRow> kernel_columns(std::string name, const std::vector<KernelRow>& rows, Time all) {
  TableOf table(std::move(name), rows);
  table.column("name", "kernel", Unit::text,
               [](const KernelRow& row) { return shorten_kernel_name(row.name); });
  table.field("full_name", &KernelRow::name);
  table.column("calls", "calls", Unit::count, &KernelRow::calls);
  table.column("total_ns", "total", Unit::time, &KernelRow::total);
  table.column("", "share", Unit::share, [&](const KernelRow& row) { return ratio(row.total, all); })
      .in_text_as([&](const KernelRow& row) { return format_share(row.total, all); });
  return table;
}

void add_rank_kernels(const RankReport& report, Tables& tables) {
  const KernelTotal all = sum_of_kernels(report.totals);
  TableOf table = kernel_columns("kernel_table", report.details.get<std::vector<KernelRow>>(), all.total);
  table.column("min_ns", "min", Unit::time, &KernelRow::min);
  table.column("median_ns", "median", Unit::time, &KernelRow::median);
  table.column("max_ns", "max", Unit::time, &KernelRow::max);
  table.in_json = true;
  table.is_known = !report.summary.process.reduced;
  table.text = {{.title = "Kernels: " + counted(all.calls, "call"),
                 .order = {"total", "share", "calls", "min", "median", "max", "kernel"}}};
  tables.push_back(std::move(table));
}

void add_job_kernels(const Summary& summary, Tables& tables) {
  const auto& totals = summary.totals.get<KernelTotals>();
  std::vector<KernelRow> rows;
  for (auto& [name, kernel] : totals.costliest_first())
    rows.push_back({std::move(name), kernel.calls, kernel.total});
  TableOf table = kernel_columns("kernels", rows, sum_of_kernels(summary.totals).total);
  Column& names = table.columns[0];
  for (const Json& name : names.values) {
    names.texts.push_back(abridged(name, longest_kernel_in_summary));
    names.shown.emplace_back(abridged(name, longest_kernel_on_page));
  }
  table.column("", Heading::on_page("Mean"), Unit::time, [](const KernelRow& row) {
    return static_cast<double>(row.total.count()) / static_cast<double>(row.calls);
  });
  table.text = {{.title = fmt::format("Kernels (the costliest {} of {}, over all ranks)",
                                      std::min(rows.size(), most_kernels_of_job), rows.size()),
                 .most_rows = most_kernels_of_job,
                 .order = {"total", "share", "calls", "kernel"}}};
  table.page = {{"Summed over all ranks.",
                 most_page_rows,
                 " These are the costliest {} of {}; the rank reports have all.",
                 {"Kernel", "Total", "Share", "Calls", "Mean"}},
                "kernels"};
  tables.push_back(std::move(table));
}

}  // namespace

const Pass kernels_pass{.read_rank = make_reader<KernelsReader>,
                        .add_rank_tables = add_rank_kernels,
                        .add_job_tables = add_job_kernels};

}  // namespace gpu_profile
