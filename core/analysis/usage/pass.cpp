#include "core/analysis/usage/pass.hpp"

#include "core/analysis/gpu_time/partition.hpp"
#include "core/model/table.hpp"

namespace gpu_profile {
namespace {

// That many fit a screen, and show a burst of a few seconds in a window of a minute.
constexpr size_t stretches_of_usage = 20;

// The GPUs' time in each stretch, summed over the ranks.
struct Usage {
  std::vector<Time> busy;
  uint64_t ranks = 0;

  Usage& operator+=(const Usage& added) {
    busy.resize(std::max(busy.size(), added.busy.size()));
    for (size_t stretch = 0; stretch < added.busy.size(); ++stretch) busy[stretch] += added.busy[stretch];
    ranks += added.ranks;
    return *this;
  }
  void serialize(auto& archive) { archive(busy, ranks); }
};

Interval stretch_of(const Program& program, size_t index) {
  const Interval all = program.iterations.empty() ? program.span : program.grid.compared();
  const auto edge = [&](size_t at) {
    return all.start + scaled(all.length(), static_cast<double>(at) / stretches_of_usage);
  };
  return {edge(index), edge(index + 1)};
}

class UsageReader final : public RankReader {
 public:
  explicit UsageReader(const RankInput& rank) : program_(rank.program) {}

  // A rank that waits for another in a collective is not in use.
  void add(const Timeline& /*piece*/, LocalResults& shared) override {
    if (program_.steps) return;
    const auto& partition = shared.get<Partition>();
    usage_.busy.resize(stretches_of_usage);
    for (size_t stretch = 0; stretch < stretches_of_usage; ++stretch) {
      for (const IntervalSet* work : {&partition.compute, &partition.transfer, &partition.copy})
        usage_.busy[stretch] += work->length_within(stretch_of(program_, stretch));
    }
  }

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    if (!program_.steps && report.summary.steady.span) report.steady_totals.put(std::move(usage_));
  }

 private:
  const Program& program_;
  Usage usage_{{}, 1};
};

Table usage_table(const Summary& summary) {
  constexpr size_t width_of_bar = 40;
  using Row = std::pair<Interval, double>;
  const auto& usage = summary.steady_totals.get<Usage>();
  std::vector<Row> rows;
  for (size_t index = 0; index < usage.busy.size(); ++index) {
    const Interval stretch = stretch_of(summary, index);
    rows.emplace_back(stretch, ratio(divided(usage.busy[index], usage.ranks), stretch.length()));
  }
  TableOf table("usage", rows);
  table.column("start_ns", "from", Unit::time, [](const Row& row) { return row.first.start; });
  table.field("stop_ns", [](const Row& row) { return row.first.end; });
  table.column("busy", "busy", Unit::share, &Row::second);
  table.column("", "", Unit::text, [](const Row& row) {
    return std::string(static_cast<size_t>(std::lround(std::clamp(row.second, 0.0, 1.0) * width_of_bar)),
                       '#');
  });
  table.in_json = true;
  table.text = {{"The GPU's use over time, for the average rank"}};
  if (!rows.empty()) {
    table.page = {{"The part of each stretch in which the average rank's GPU computes, copies or transfers."},
                  "usage",
                  "Use over time",
                  "stretches"};
    table.page->rows_at_first = stretches_of_usage;
  }
  return table;
}

Table iterations_table(const Summary& summary) {
  TableOf table("iterations", summary.iterations);
  table.column("kind", "kind", Unit::text, &IterationKind::name);
  table.column("count", "count", Unit::count, &IterationKind::count);
  table.column("p50_ns", "p50", Unit::time, &IterationKind::p50);
  table.column("p90_ns", "p90", Unit::time, &IterationKind::p90);
  table.column("p99_ns", "p99", Unit::time, &IterationKind::p99);
  table.in_json = true;
  table.text = {{"Iterations, without the pauses before them"}};
  if (table.rows > 0)
    table.page = {{"Their lengths, without the pauses before them."}, "iterations", "Iterations", "kinds"};
  return table;
}

void add_job_usage(const Summary& summary, Tables& tables) {
  tables.push_back(iterations_table(summary));
  tables.push_back(usage_table(summary));
}

}  // namespace

const Pass usage_pass{.read_rank = make_reader<UsageReader>, .add_job_tables = add_job_usage};

}  // namespace gpu_profile
