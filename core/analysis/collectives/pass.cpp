#include "core/analysis/collectives/pass.hpp"

#include <bit>

#include "core/model/table.hpp"

namespace gpu_profile {
namespace {

// The costliest few fill a screen, and JSON has all.
constexpr size_t most_collectives_of_rank = 50;
constexpr size_t most_collectives_of_job = 15;

// The outline has all collectives, so the pieces are not needed.
class CollectivesReader final : public RankReader {
 public:
  explicit CollectivesReader(const RankInput& rank)
      : collectives_(rank.collectives), steady_time_(rank.grid.steady) {}

  void add(const Timeline& /*piece*/, LocalResults& /*shared*/) override {}

  void finish(const Timeline& /*last_piece*/, RankReport& report) override {
    CollectiveTotals totals, steady;
    for (const Collective& one : collectives_.all) {
      const uint64_t first = one.is_first_part ? 1 : 0;
      CollectiveTimes times{first, one.matched ? 0 : first, first * one.bytes, one.span.length()};
      if (one.matched) {
        times.wait = one.waiting().length();
        times.transfer = one.transferring().length();
        times.bus_bytes = first * one.bus_bytes;
      }
      const CollectiveKind kind{collectives_.names[one.name], one.size,
                                static_cast<int>(std::bit_width(one.bytes))};
      totals.rows[kind] += times;
      // By the last arrival, which is the same on all its ranks.
      if (steady_time_.holds(one.last_arrival)) steady.rows[kind] += times;
    }
    report.totals.put(std::move(totals));
    report.steady_totals.put(std::move(steady));
  }

 private:
  const Collectives& collectives_;
  const IntervalSet& steady_time_;
};

TableOf<CollectiveTotals::Row> collectives_table(const std::vector<CollectiveTotals::Row>& rows) {
  using Row = CollectiveTotals::Row;
  constexpr size_t longest_name = 40;
  const auto of_times = [](auto member) { return [member](const Row& row) { return row.second.*member; }; };
  const auto if_mostly_matched = [](Time CollectiveTimes::*member) {
    return [member](const Row& row) {
      return row.second.unmatched * 2 <= row.second.calls ? to_value(row.second.*member) : Json();
    };
  };
  const auto bus_bandwidth = [](const Row& row) -> std::optional<double> {
    if (row.second.bus_bytes == 0 || row.second.transfer <= Time(0)) return std::nullopt;
    return static_cast<double>(row.second.bus_bytes) /
           std::chrono::duration<double>(row.second.transfer).count();
  };

  TableOf table("collectives", rows);
  table.column("name", "operation", Unit::text, [](const Row& row) { return row.first.name; })
      .in_text_as([](const Row& row) { return abridged(row.first.name, longest_name); });
  table
      .column("ranks", "ranks", Unit::count,
              [](const Row& row) { return row.first.size > 0 ? Json(row.first.size) : Json(); })
      .in_text_as([](const Row& row) { return row.first.size > 0 ? std::to_string(row.first.size) : "?"; });
  table.column("calls", "calls", Unit::count, of_times(&CollectiveTimes::calls));
  table.field("unmatched", of_times(&CollectiveTimes::unmatched));
  table.field("bytes", [](const Row& row) { return row.second.bytes > 0 ? Json(row.second.bytes) : Json(); });
  table.column("", "size", Unit::bytes, [](const Row& row) {
    const CollectiveTimes& times = row.second;
    return times.bytes > 0 ? Json(static_cast<double>(times.bytes) / static_cast<double>(times.calls))
                           : Json();
  });
  table.column("total_ns", "total", Unit::time, of_times(&CollectiveTimes::total));
  table.column("wait_ns", "waiting", Unit::time, if_mostly_matched(&CollectiveTimes::wait));
  table.column("transfer_ns", "transfer", Unit::time, if_mostly_matched(&CollectiveTimes::transfer));
  table
      .column("bus_bytes_per_s", "bus bandwidth", Unit::bytes_per_second,
              [&](const Row& row) {
                const auto bandwidth = bus_bandwidth(row);
                return bandwidth ? Json(std::llround(*bandwidth)) : Json();
              })
      .in_text_as(
          [&](const Row& row) { return format_value(to_value(bus_bandwidth(row)), Unit::bytes_per_second); });
  return table;
}

// JSON has the whole window, with the steady figures beside each row's. Returns the table for people.
Table& add_collectives(const Totals& whole, const Totals& steady, const std::string& title, size_t most_rows,
                       Tables& tables) {
  const auto& steady_totals = steady.get<CollectiveTotals>();
  const std::vector<CollectiveTotals::Row> rows = whole.get<CollectiveTotals>().costliest_first();
  Table& in_json = tables.emplace_back(collectives_table(rows));
  in_json.nest("steady", collectives_table(steady_totals.beside(rows)), {"name", "ranks"});
  in_json.in_json = true;
  Table& shown = tables.emplace_back(collectives_table(steady_totals.costliest_first()));
  shown.text = {{title, most_rows, "; the longest {} of {}"}};
  return shown;
}

void add_rank_collectives(const RankReport& report, const Program& program, Tables& tables) {
  add_collectives(report.totals, report.steady_totals, "Communication" + program.scope() + ", hidden or not",
                  most_collectives_of_rank, tables);
}

void add_job_collectives(const Summary& summary, Tables& tables) {
  Table& table = add_collectives(summary.totals, summary.steady_totals,
                                 "Communication" + summary.scope() + ", hidden or not, summed over all ranks",
                                 most_collectives_of_job, tables);
  table.page = {{"Summed over all ranks" + summary.scope() +
                     ", whether compute hides them or not. A rank waits until the last one "
                     "has arrived.",
                 most_page_rows},
                "collectives"};
  table.page->if_empty = "The ranks did not communicate" + summary.scope() +
                         " through NCCL, or through MPI with --gpu-profile=mpi.";
}

}  // namespace

CollectiveTimes& CollectiveTimes::operator+=(const CollectiveTimes& added) {
  *this = {calls + added.calls, unmatched + added.unmatched, bytes + added.bytes,        total + added.total,
           wait + added.wait,   transfer + added.transfer,   bus_bytes + added.bus_bytes};
  return *this;
}

const Pass collectives_pass{.read_rank = make_reader<CollectivesReader>,
                            .add_rank_tables = add_rank_collectives,
                            .add_job_tables = add_job_collectives};

}  // namespace gpu_profile
