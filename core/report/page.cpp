#include "core/report/page.hpp"

#include <cereal/external/base64.hpp>

#include "core/analysis/problems/problems.hpp"
#include "core/base/statistics.hpp"
#include "core/report/breakdown.hpp"
#include "core/report/counters.hpp"
#include "core/report/text.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view page_template =
#include "report-page.inc"
    ;

constexpr size_t most_page_rows = 500;
constexpr size_t most_page_cells = 400'000;

// Control characters and bytes that are not UTF-8 are shown as in the text reports.
void make_printable(Json& value) {
  if (value.is_string()) value = printable(abridged(value.get<std::string>(), 2000));
  if (!value.is_structured()) return;
  for (Json& member : value) make_printable(member);
}

Json longest_rows(const Json& rows, const std::function<int64_t(const Json&)>& weight) {
  std::vector<int64_t> weights;
  for (const Json& row : rows) weights.push_back(weight(row));
  std::sort(weights.begin(), weights.end(), std::greater<>());
  Json kept = Json::array();
  for (const Json& row : rows) {
    if (rows.size() <= most_page_rows || weight(row) > weights[most_page_rows]) kept.push_back(row);
  }
  return kept;
}

// The entries of summary.json as one array for each field, which is a fraction of the size.
Json rank_columns(const Summary& summary, const Json& entries) {
  Json columns = Json::object();
  for (size_t index = 0; index < summary.ranks.size(); ++index) {
    const RankSummary& rank = summary.ranks[index];
    for (const char* name :
         {"rank", "attempt", "host", "kernels", "first_ns", "span_ns", "compute_ns", "comm_ns", "overlap_ns",
          "wait_ns", "transfer_ns", "copy_ns", "idle_ns", "dropped", "overhead_ns"})
      columns[name].push_back(entries[index][name]);
    std::vector<int> devices;
    for (const DeviceTime& gpu : rank.gpus) devices.push_back(static_cast<int>(gpu.gpu.ordinal));
    const GpuInfo first = rank.gpus.empty() ? GpuInfo() : rank.gpus[0].gpu;
    const std::optional<PlacementNote>& note = rank.process.placement;
    columns["gpus"].push_back(format_ranges(devices));
    columns["model"].push_back(first.name);
    columns["pci"].push_back(first.pci);
    columns["near_cpus"].push_back(format_ranges(first.near_cpus));
    columns["cpus"].push_back(format_ranges(rank.process.cpus));
    columns["binding"].push_back(!note                       ? ""
                                 : !note->left_alone.empty() ? "left alone: " + note->left_alone
                                 : note->cpus_before == rank.process.cpus
                                     ? "as Slurm had it"
                                     : "moved from " + format_ranges(note->cpus_before));
  }
  return columns;
}

// For each rank and column, five bytes: the shares of compute, transfer, waiting, copies and idle, in 250ths.
Json grid_json(const Summary& summary) {
  const StepGrid& grid = summary.grid;
  const size_t stride = grid.cells() * summary.ranks.size() / most_page_cells + 1;
  std::vector<int64_t> edges;
  for (size_t edge = 0; edge < grid.cells(); edge += stride) edges.push_back(grid.edges[edge].count());
  if (!edges.empty()) edges.push_back(grid.edges.back().count());
  std::vector<unsigned char> shares;
  for (const RankSummary& rank : summary.ranks) {
    for (size_t column = 0; column + 1 < edges.size(); ++column) {
      for (const auto part : {&Cell::compute, &Cell::transfer, &Cell::wait, &Cell::copy, &Cell::idle}) {
        Time sum{0};
        for (size_t cell = column * stride; cell < std::min(grid.cells(), (column + 1) * stride); ++cell)
          sum += rank.cells[cell].*part;
        shares.push_back(static_cast<unsigned char>(
            std::lround(250 * ratio(sum, Time(edges[column + 1] - edges[column])))));
      }
    }
  }
  return {{"edges", edges},
          {"steps_in_column", grid.steps_in_cell * stride},
          {"first_steady", (grid.first_steady + stride - 1) / stride},
          {"shares", cereal::base64::encode(shares.data(), shares.size())}};
}

// A lane's slices are five numbers each: from the previous start, length, name, kind and count.
Json excerpts_json(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts,
                   Json& names) {
  std::map<std::string, size_t> numbers;
  Json all = Json::array();
  for (const std::string& file : plan.files) {
    const auto excerpt =
        std::find_if(excerpts.begin(), excerpts.end(), [&](const Excerpt& one) { return one.file == file; });
    if (excerpt == excerpts.end()) continue;
    const auto rank = std::find_if(summary.ranks.begin(), summary.ranks.end(),
                                   [&](const RankSummary& one) { return one.process.file == file; });
    Json lanes = Json::array();
    for (const auto& [label, slices] : excerpt->lanes) {
      std::vector<int64_t> flat;
      Time previous{0};
      for (const Bar& slice : slices) {
        const auto [name, is_new] = numbers.try_emplace(excerpt->names[slice.name], names.size());
        if (is_new) names.push_back(name->first);
        flat.insert(flat.end(),
                    {(slice.span.start - previous).count(), slice.span.length().count(),
                     static_cast<int64_t>(name->second), static_cast<int64_t>(slice.kind), slice.count});
        previous = slice.span.start;
      }
      // The large members come last, since an object copies the earlier ones as it grows.
      lanes.emplace_back(Json{{"label", label}})["slices"] = flat;
    }
    const Json about{
        {"row", rank - summary.ranks.begin()}, {"whole", excerpt->is_whole}, {"merged", excerpt->is_merged}};
    all.emplace_back(about)["lanes"] = std::move(lanes);
  }
  return all;
}

// What is known of each counter, with its value for each rank.
Json counters_json(const Summary& summary) {
  CounterValues all;
  for (const RankSummary& rank : summary.ranks) all += rank.counters;
  Json list = counter_list_json(all);
  for (Json& counter : list) {
    const std::string name = counter["name"];
    counter["heading"] = counter_heading(name);
    counter["ranks"] = array_of(summary.ranks, [&](const RankSummary& rank) {
      const CounterValue* value = rank.counters.find(name);
      return value != nullptr ? Json(value->value()) : Json();
    });
  }
  return list;
}

void add_counter_rows(const Summary& summary, Json& data) {
  const auto add_row = [](Json& rows, Json row, const CounterValues& values) {
    add_counters_json(row, values);
    if (row.contains("counters")) rows.push_back(std::move(row));
  };
  Json steps = Json::array(), kernels = Json::array();
  for (size_t cell = 0; const CounterValues& values : summary.totals.step_counters)
    add_row(steps, {{"step", cell++ * summary.grid.steps_in_cell}}, values);
  for (const auto& [name, values] : summary.totals.kernel_counters)
    add_row(kernels, {{"name", abridged(shorten_kernel_name(name), 300)}}, values);
  const auto gpu_time = [](const Json& row) { return row["counters"]["gpu_ns"].get<int64_t>(); };
  data["step_counters"] = longest_rows(steps, gpu_time);
  data["kernel_counters"] = longest_rows(kernels, gpu_time);
  for (const RankSummary& rank : summary.ranks) {
    const CounterValues& own = rank.counters;
    data["ranks"]["counters"].push_back(own.sampled == Time(0) ? Json()
                                                               : Json{{"shared", own.is_shared()},
                                                                      {"sampled_ns", own.sampled.count()},
                                                                      {"gpu_ns", own.gpu.count()}});
  }
}

Json page_data(const Summary& summary, const ExcerptPlan& plan, const std::vector<Excerpt>& excerpts) {
  Json data = summary_document(summary);
  data["headline"] = headline(summary);
  data["ranks"] = rank_columns(summary, data["ranks"]);
  data["counters"] = counters_json(summary);
  if (!data["counters"].empty()) add_counter_rows(summary, data);
  data["range_count"] = data["ranges"].size();
  data["ranges"] = longest_rows(data["ranges"], [](const Json& row) {
    return std::max(row["cpu_ns"].get<int64_t>(), row["gpu_ns"].get<int64_t>());
  });
  data["collectives"] =
      longest_rows(data["collectives"], [](const Json& row) { return row["total_ns"].get<int64_t>(); });
  auto kernels = costliest_first(summary.totals.kernels);
  Time all{0};
  for (const auto& [name, kernel] : kernels) all += kernel.total;
  data["kernel_count"] = kernels.size();
  data["kernel_ns"] = all.count();
  kernels.resize(std::min(kernels.size(), most_page_rows));
  data["kernels"] = array_of(kernels, [](const auto& row) {
    return Json{{"name", abridged(shorten_kernel_name(row.first), 300)},
                {"calls", row.second.calls},
                {"total_ns", row.second.total.count()}};
  });
  for (size_t index = 0; index < summary.problems.size(); ++index)
    data["problems"][index]["advice"] = !leaves_profile_incomplete(summary.problems[index]);
  data["parts"] = array_of(total_breakdown(summary, summary.steps.has_value()),
                           [](const TimePart& part) { return part.time.count(); });
  data["stretches"] = array_of(plan.stretches, [](const auto& one) {
    return Json{{"name", one.first}, {"start", one.second.start.count()}, {"end", one.second.end.count()}};
  });
  Json names = Json::array();
  Json lanes = excerpts_json(summary, plan, excerpts, names);
  data["names"] = std::move(names);
  make_printable(data);
  data["grid"] = grid_json(summary);
  data["excerpts"] = std::move(lanes);
  return data;
}

}  // namespace

std::string report_page(const Summary& summary, const ExcerptPlan& plan,
                        const std::vector<Excerpt>& excerpts) {
  constexpr std::string_view mark = "\"DATA\"";
  const size_t place = page_template.find(mark);
  std::string page(page_template.substr(0, place));
  // No name may end the element that holds the data.
  for (const char letter :
       page_data(summary, plan, excerpts).dump(-1, ' ', false, Json::error_handler_t::replace))
    letter == '<' ? page += "\\u003c" : page += letter;
  return page.append(page_template.substr(place + mark.size()));
}

}  // namespace gpu_profile
