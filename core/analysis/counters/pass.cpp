#include "core/analysis/counters/pass.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/analysis/counters/clocks.hpp"
#include "core/analysis/counters/tables.hpp"
#include "core/recording/counters.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// A row of counters is wide, so the text has only the costliest kernels, with short names. JSON has all.
constexpr size_t most_kernels_with_counters = 20;
constexpr size_t longest_label_in_text = 48;
constexpr size_t longest_label_on_page = 300;

struct Sampling {
  std::optional<Time> period;  // of the hardware counters
  size_t steps_in_cell = 0;
};

class CountersReader final : public RankReader {
 public:
  explicit CountersReader(const RankInput& rank) : rank_(rank) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    clocks_.add(piece);
    if (rank_.timeline.counters.empty()) return;
    CounterIntegrator integrator(piece);
    std::vector<Index> all_work(piece.work.size());
    std::iota(all_work.begin(), all_work.end(), 0);
    all_ += integrator.over(all_work, 0);
    if (!period_) period_ = integrator.period();
    if (rank_.grid.steps_in_cell > 0) add_between(piece, integrator, rank_.grid.edges, steps_.cells);
    if (!rank_.process.reduced) add_long_kernels(piece, integrator);
    shared.put(std::move(integrator));
  }

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    // Where there is no sample at all, this is what they lack.
    all_.gpu = std::max(all_.gpu, report.summary.gpu_time.value_or(GpuTime()).compute);
    all_.set_calls(1, period_);
    all_.clocks = clocks_.values();
    for (CounterValues& cell : steps_.cells) cell.set_calls(1, period_);
    report.summary.results.put(std::move(all_));
    report.details.put(Sampling{period_, rank_.grid.steps_in_cell});
    // The job's steps are those of its longest program.
    if (rank_.is_of_longest_program) report.totals.put(steps_);
    report.details.put(std::move(steps_));
    report.totals.put(std::move(kernels_));
  }

 private:
  // Only whole calls count, and only those that are long enough for a sample to be mostly theirs.
  void add_long_kernels(const Timeline& piece, const CounterIntegrator& integrator) {
    std::map<Index, std::vector<Index>> by_name;
    const Time least = integrator.period() ? least_samples_in_call * *integrator.period() : never;
    for (Index index = 0; index < size_of(piece.work); ++index) {
      const GpuWork& work = piece.work[index];
      if (work.span.length() >= least && work.span.within(piece.window) == work.span)
        by_name[piece.configs[work.config].name].push_back(index);
    }
    for (const auto& [name, work] : by_name)
      kernels_.rows[piece.names[name]] += integrator.over(work, static_cast<double>(work.size()));
  }

  const RankInput& rank_;
  std::optional<Time> period_;
  ClockSums clocks_{rank_.timeline};
  CounterValues all_;
  StepCounters steps_;
  KernelCounters kernels_;
};

// Those with the most GPU time come first.
std::vector<CounterRow> kernel_rows(const Totals& totals, size_t longest_label) {
  std::vector<CounterRow> rows;
  for (const auto& [name, values] : totals.get<KernelCounters>().rows)
    rows.push_back({abridged(shorten_kernel_name(name), longest_label), &values});
  std::stable_sort(rows.begin(), rows.end(), [](const CounterRow& a, const CounterRow& b) {
    return a.counters->gpu > b.counters->gpu;
  });
  return rows;
}

// Each is labelled with the first step of its cell.
std::vector<CounterRow> step_rows(const StepCounters& steps, size_t steps_in_cell) {
  std::vector<CounterRow> rows;
  for (const CounterValues& cell : steps.cells) rows.push_back({rows.size() * steps_in_cell, &cell});
  return rows;
}

// It has no rows, but only the sentence "On average while the GPU worked: sm clock 1980 MHz, ...".
Table gauges_in_text(const CounterValues& counters) {
  std::vector<std::string> parts;
  for (const CounterValue& value : counters.values) {
    if (recording::is_hardware_metric(value.name) || value.name == recording::gauge::processes ||
        value.total == 0)
      continue;
    parts.push_back(counter_heading(value.name) + " " + format_value(value.value(), unit_of(value)));
  }
  Table table{.name = "gauges", .text = TextView()};
  if (!parts.empty()) table.text->afterword = "On average while the GPU worked: " + join(parts, ", ") + ".";
  return table;
}

void add_counters_to_json(const RankReport& report, Tables& tables) {
  const auto& sampling = report.details.get<Sampling>();
  TableOf list("counter_list", report.summary.get<CounterValues>().values);
  list.field("name", &CounterValue::name);
  list.field("unit", [](const CounterValue& counter) { return null_if_empty(counter.unit); });
  list.field("kind", [](const CounterValue& counter) { return Json(counter.adds_up ? "sum" : "mean"); });
  list.fields_before = {{"counter_period_ns", to_value(sampling.period)}};
  tables.emplace_back(std::move(list)).in_json = true;

  const auto add_table = [&](const char* name, const char* label, const std::vector<CounterRow>& rows,
                             bool has_calls) {
    TableOf table(name, rows);
    table.field(label, &CounterRow::label);
    if (has_calls)
      table.field("calls", [](const CounterRow& row) { return std::llround(row.counters->calls); });
    table.field("gpu_ns", [](const CounterRow& row) { return row.counters->gpu; });
    table.field("counters", [](const CounterRow& row) { return counters_json(*row.counters); }).optional();
    tables.emplace_back(std::move(table)).in_json = true;
  };
  add_table("step_counters", "step", step_rows(report.details.get<StepCounters>(), sampling.steps_in_cell),
            false);
  add_table("kernel_counters", "name", kernel_rows(report.totals, SIZE_MAX), true);
}

void add_rank_counters(const RankReport& report, const Program& /*program*/, Tables& tables) {
  const auto& all = report.summary.get<CounterValues>();
  if (all.values.empty()) return;
  add_counters_to_json(report, tables);

  const auto& sampling = report.details.get<Sampling>();
  const std::vector<CounterValues>& cells = report.details.get<StepCounters>().cells;
  CounterValues all_steps;
  for (const CounterValues& cell : cells) all_steps += cell;
  std::vector<CounterRow> rows{{"all work", &all}};
  if (!cells.empty())
    rows.push_back(
        {"the average " + (sampling.steps_in_cell == 1 ? "step" : counted(sampling.steps_in_cell, "step")),
         &all_steps});
  tables.push_back(counters_in_text(
      "rank_counters", "Hardware counters, sampled every " + format_time(sampling.period.value_or(Time(0))),
      "", rows));

  rows = kernel_rows(report.totals, longest_label_in_text);
  rows.resize(std::min(rows.size(), most_kernels_with_counters));
  tables.push_back(counters_in_text(
      "kernel_counters", "Hardware counters for one call of each long kernel or copy", "kernel", rows));
  tables.push_back(gauges_in_text(all));
}

void add_job_counters(const Summary& summary, Tables& tables) {
  const CounterValues all = counters_of_job(summary);
  if (all.values.empty()) return;
  tables.push_back(gauges_in_text(all));
  const auto with_values = [](std::vector<CounterRow> rows) {
    std::erase_if(rows, [](const CounterRow& row) { return row.counters->values.empty(); });
    return rows;
  };
  tables.push_back(counters_on_page("kernel_counters", "kernels' counters",
                                    "For one call of each kernel or copy that lasts two samples or more.",
                                    {"", "kernel", Unit::text},
                                    with_values(kernel_rows(summary.totals, longest_label_on_page)), all));
  tables.push_back(counters_on_page(
      "step_counters", "steps' counters", "For the average rank, from each of these steps up to the next.",
      {"", "step", Unit::count},
      with_values(step_rows(summary.totals.get<StepCounters>(), summary.grid.steps_in_cell)), all));

  std::vector<CounterRow> ranks;
  for (const RankSummary& rank : summary.ranks)
    ranks.push_back({number(rank.identity.rank), &rank.get<CounterValues>()});
  std::string note = "For each rank, while its GPU worked.";
  for (const bool of_gauges : {false, true}) {
    Table table = counters_on_page("rank_counters", "ranks' counters", note, {"", "rank", Unit::rank}, ranks,
                                   all, of_gauges);
    if (!table.page) continue;
    table.page->most_rows = SIZE_MAX;
    table.page->is_by_rank = true;
    tables.push_back(std::move(table));
    note.clear();
  }
}

}  // namespace

StepCounters& StepCounters::operator+=(const StepCounters& added) {
  cells.resize(std::max(cells.size(), added.cells.size()));
  for (size_t cell = 0; cell < added.cells.size(); ++cell) cells[cell] += added.cells[cell];
  return *this;
}

const Pass counters_pass{.read_rank = make_reader<CountersReader>,
                         .add_rank_tables = add_rank_counters,
                         .add_job_tables = add_job_counters};

}  // namespace gpu_profile
