#include "core/analysis/ranges/pass.hpp"

#include <fmt/core.h>

#include "core/analysis/counters/tables.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// The text keeps the longest ranges, and JSON has all.
constexpr size_t most_ranges_of_rank = 200;
constexpr size_t most_ranges_of_job = 30;

class RangesReader final : public RankReader {
 public:
  explicit RangesReader(const RankInput& rank) : sums_(rank.timeline, rank.tree) {}

  void add(const Timeline& piece, LocalResults& shared) override {
    sums_.add(piece);
    if (const auto* integrator = shared.find<CounterIntegrator>()) sums_.add_counters(piece, *integrator);
  }

  void finish(const Timeline& last_piece, RankReport& report) override {
    if (report.summary.process.reduced) return;
    std::vector<RangeRow> rows = std::move(sums_).table(last_piece.names);
    RangeTotals totals;
    for (size_t row = 0; row < rows.size(); ++row)
      totals.rows[rows[row].path] +=
          {rows[row].times, 1, {report.summary.identity.rank, row}, rows[row].counters};
    report.totals.put(std::move(totals));
    report.details.put(std::move(rows));
  }

 private:
  RangeSums sums_;
};

// In the order of the ranks' own tables: by where the range and each one around it were first seen, so that
// it stays below its parent.
std::vector<RangeRow> ranges_of_job(const Summary& summary) {
  const std::map<RangePath, RangeTotal>& ranges = summary.totals.get<RangeTotals>().rows;
  std::multimap<std::vector<std::pair<Rank, size_t>>, const RangePath*> order;
  for (const auto& [path, range] : ranges) {
    std::vector<std::pair<Rank, size_t>> places;
    for (RangePath around = path; !around.empty(); around.pop_back()) {
      if (const auto found = ranges.find(around); found != ranges.end())
        places.insert(places.begin(), found->second.first_seen);
    }
    order.emplace(path.empty() ? std::vector{RangeTotal().first_seen} : places, &path);
  }
  std::vector<RangeRow> rows;
  for (const auto& [places, path] : order) {
    const RangeTotal& range = ranges.at(*path);
    rows.push_back({*path, range.times, {}, range.counters, range.ranks});
  }
  return rows;
}

// JSON has the sum over the row's ranks, and people see the mean. In text, the row for no range is blank
// where only a call has the figure.
template <class Figure>
void add_range_figure(TableOf<RangeRow>& table, const char* field, Heading heading,
                      Figure RangeTimes::*member, bool is_of_call) {
  constexpr Unit unit = std::is_same_v<Figure, Time> ? Unit::time : Unit::count;
  const auto sum = [member](const RangeRow& row) {
    return to_value(row.times.*member).template get<int64_t>();
  };
  table.column(field, std::move(heading), unit, sum)
      .shown_as(
          [&](const RangeRow& row) { return static_cast<double>(sum(row)) / static_cast<double>(row.ranks); })
      .in_text_as([&](const RangeRow& row) {
        return is_of_call && row.path.empty()
                   ? ""
                   : format_value(sum(row) / static_cast<int64_t>(row.ranks), unit);
      });
}

Json top_kernels_json(const RangeRow& row) {
  Json kernels = Json::array();
  for (const auto& [name, kernel] : row.top_kernels)
    kernels.push_back(
        {{"name", shorten_kernel_name(name)}, {"calls", kernel.calls}, {"total_ns", kernel.total.count()}});
  return kernels;
}

bool has_ranges(const std::vector<RangeRow>& rows) {
  return !rows.empty() && !rows[0].path.empty();
}

Table ranges_table(const std::vector<RangeRow>& rows, bool of_job) {
  constexpr size_t longest_kernel = 50;
  TableOf table("ranges", rows);
  table.weigh_by(
      [](const RangeRow& row) { return divided(std::max(row.times.cpu, row.times.gpu), row.ranks); });
  TextView text{{std::string("Ranges, each with those inside it") + (of_job ? ", for the average rank" : ""),
                 of_job ? most_ranges_of_job : most_ranges_of_rank, "; the longest {} of {}"}};
  bool names_kernels = false;
  for (const size_t row : table.rows_in(text)) {
    names_kernels |= !rows[row].top_kernels.empty();
    if (rows[row].times.helper_kernels > 0)
      text.footnotes = "  * with kernels that a helper thread launched while the range waited for it\n";
  }
  if (has_ranges(rows)) table.text = std::move(text);
  table.in_json = true;

  table.column("path", "range", Unit::range_path, &RangeRow::path).in_text_as([](const RangeRow& row) {
    return indented_name(row.path);
  });
  if (of_job) table.field("ranks", &RangeRow::ranks);
  add_range_figure(table, "calls", "calls", &RangeTimes::calls, true);
  add_range_figure(table, "cpu_ns", "host", &RangeTimes::cpu, true);
  add_range_figure(table, "gpu_ns", "GPU", &RangeTimes::gpu, false);
  add_range_figure(table, "gpu_span_ns", "GPU span", &RangeTimes::gpu_span, true);
  add_range_figure(table, "kernels", "kernels", &RangeTimes::kernels, false);
  add_range_figure(table, "helper_kernels", Heading::on_page("From helper threads"),
                   &RangeTimes::helper_kernels, false);
  table.column("", Heading::in_text(""), Unit::text,
               [](const RangeRow& row) { return Json(row.times.helper_kernels > 0 ? "*" : ""); });
  if (!of_job) {
    table.column("top_kernels", names_kernels ? "costliest kernel" : Heading(), Unit::text, top_kernels_json)
        .in_text_as([](const RangeRow& row) {
          return row.top_kernels.empty()
                     ? ""
                     : abridged(shorten_kernel_name(row.top_kernels[0].first), longest_kernel);
        });
  }
  table.field("counters", [](const RangeRow& row) { return counters_json(row.counters); }).optional();
  return table;
}

Table range_counters_in_text(std::string title, const std::vector<RangeRow>& ranges, size_t most) {
  std::vector<CounterRow> rows;
  for (const RangeRow& range : ranges) {
    if (!range.path.empty() && range.counters.gpu > Time(0) && rows.size() < most)
      rows.push_back({indented_name(range.path), &range.counters});
  }
  return counters_in_text("range_counters", std::move(title), "range", std::move(rows));
}

void add_rank_ranges(const RankReport& report, Tables& tables) {
  const auto& rows = report.details.get<std::vector<RangeRow>>();
  tables.emplace_back(ranges_table(rows, false)).is_known = !report.summary.process.reduced;
  tables.push_back(
      range_counters_in_text("Hardware counters for one call of each range", rows, most_ranges_of_rank));
}

void add_job_ranges(const Summary& summary, Tables& tables) {
  constexpr size_t rows_at_first = 25;  // enough for the parts of a step, two levels deep
  const std::vector<RangeRow> rows = ranges_of_job(summary);
  PageView& page =
      tables.emplace_back(ranges_table(rows, true))
          .page.emplace(PageView{{"For the average rank, each with the ranges inside it. GPU time is that of "
                                  "the work launched in the range.",
                                  has_ranges(rows) ? most_page_rows : 0, " These are the longest {} of {}."},
                                 "ranges"});
  page.if_empty = "The program has no NVTX ranges. In PyTorch: with torch.cuda.nvtx.range(\"forward\").";
  page.rows_at_first = rows_at_first;

  const CounterValues all = counters_of_job(summary);
  Table counters = range_counters_in_text("Hardware counters for one call of each range, over all ranks",
                                          rows, most_ranges_of_job);
  if (counters.rows == 0)
    counters =
        counters_in_text(counters.name, "Hardware counters for the average rank", "", {{"all work", &all}});
  tables.push_back(std::move(counters));

  std::vector<CounterRow> sampled;
  for (const RangeRow& row : rows) {
    if (!row.path.empty() && !row.counters.values.empty())
      sampled.push_back({path_text(row.path), &row.counters});
  }
  tables.push_back(
      counters_on_page("range_counters", "ranges' counters",
                       "For one call of each range, over all ranks. Shares are of the hardware's peak.",
                       {"", "range", Unit::text}, sampled, all));
}

}  // namespace

RangeTotal& RangeTotal::operator+=(const RangeTotal& added) {
  times += added.times;
  ranks += added.ranks;
  counters += added.counters;
  first_seen = std::min(first_seen, added.first_seen);
  return *this;
}

std::string ranges_sentence(const Summary& summary) {
  constexpr size_t most_names = 20, longest_name = 60;  // it stays a sentence
  std::vector<std::string> names;
  for (const RangeRow& row : ranges_of_job(summary)) {
    if (!row.path.empty() && names.size() < most_names)
      names.push_back(abridged(row.path.back(), longest_name));
  }
  return names.empty() ? "The window has no NVTX ranges." : "The ranges are: " + join(names, ", ") + ".";
}

Tables range_call_tables(const RangeCallsByRank& calls) {
  using Row = std::pair<Rank, const RangeCall*>;
  const auto seconds = [](const Row& row) {
    return fmt::format("{:.6f}", std::chrono::duration<double>(row.second->start).count());
  };
  const auto of_times = [](auto member) {
    return [member](const Row& row) { return row.second->times.*member; };
  };
  std::vector<Row> rows;
  std::vector<CounterRow> counter_rows;
  for (const auto& [rank, own] : calls) {
    for (const RangeCall& call : own) {
      rows.emplace_back(rank, &call);
      counter_rows.push_back(
          {fmt::format("{}  {}  {}", number(rank), seconds(rows.back()), indented_name({call.name})),
           &call.counters});
    }
  }
  TableOf table("calls", rows);
  table.column("rank", "rank", Unit::id, [](const Row& row) { return number(row.first); });
  table.column("name", "range", Unit::text, [](const Row& row) { return row.second->name; });
  table.column("start_ns", "start (s)", Unit::time, [](const Row& row) { return row.second->start; })
      .in_text_as(seconds);
  table.column("cpu_ns", "host", Unit::time, of_times(&RangeTimes::cpu));
  table.column("gpu_ns", "GPU", Unit::time, of_times(&RangeTimes::gpu));
  table.column("gpu_span_ns", "GPU span", Unit::time, of_times(&RangeTimes::gpu_span));
  table.column("kernels", "kernels", Unit::count, of_times(&RangeTimes::kernels));
  table.field("helper_kernels", of_times(&RangeTimes::helper_kernels));
  table.field("counters", [](const Row& row) { return counters_json(row.second->counters); }).optional();
  table.in_json = true;
  table.text = {{.title = "", .order = {"rank", "start (s)", "host", "GPU", "GPU span", "kernels", "range"}}};
  Tables tables;
  tables.push_back(std::move(table));
  tables.push_back(counters_in_text("call_counters", "Hardware counters", "rank, start and range",
                                    std::move(counter_rows)));
  return tables;
}

const Pass ranges_pass{.read_rank = make_reader<RangesReader>,
                       .add_rank_tables = add_rank_ranges,
                       .add_job_tables = add_job_ranges};

}  // namespace gpu_profile
