#include "core/analysis/operators/tables.hpp"

#include <fmt/core.h>

#include "core/analysis/kernels/total_json.hpp"
#include "core/analysis/operators/achieved.hpp"
#include "core/model/imports.hpp"
#include "core/model/stack_json.hpp"

namespace gpu_profile {
namespace {

// A summary is meant to fit a screen or two.
constexpr size_t most_operators_in_summary = 10;
constexpr size_t most_operators_in_rank_text = 30;
constexpr size_t longest_operator_in_text = 64, longest_operator_on_page = 300;
// An operator that would gain less than this part of the GPU's working time is not worth a row.
constexpr double least_listed_gain = 0.002;
constexpr double flops_in_tera = 1e12;

using OperatorLine = OperatorTotals::Row;

// A whole number, as long as it is exact.
Json amount_json(std::optional<double> amount) {
  constexpr double largest_whole = 9e18;
  return !amount ? Json() : *amount < largest_whole ? Json(std::llround(*amount)) : Json(*amount);
}

// As a trace of torch.profiler has them, which leaves out the sizes of a long list of tensors.
Json shapes_json(const std::optional<std::string>& inputs) {
  if (!inputs) return {};
  constexpr size_t longest_shown_list = 30;
  Json shapes = Json::array();
  for (const recording::OperatorInput& input : recording::parse_inputs(*inputs)) {
    Json& shape = shapes.emplace_back(Json::array());
    if (input.tensors.size() > longest_shown_list) continue;
    for (const recording::TensorShape& tensor : input.tensors) shape.emplace_back(tensor.sizes);
    if (input.kind == recording::OperatorInput::Kind::tensor) shape = Json(shape[0]);
  }
  return shapes;
}

Json line_json(const Frame& line, const Stack& stack) {
  if (line.function.empty()) return {};
  Json where = frame_json(line);
  where["stack"] = stack.empty() ? Json() : stack_json(stack);
  return where;
}

Table operator_table(const std::vector<RatedOperator>& rows) {
  using Row = RatedOperator;
  static constexpr std::array kinds{"operator", "compiled-region", "graph-replay", "no-operator"};
  TableOf table("operator_table", rows);
  table.field("name", [](const Row& row) { return row.name; });
  table.field("kind", [](const Row& row) { return kinds.at(static_cast<size_t>(row.kind)); });
  table.field("class", [](const Row& row) { return class_name(row.work_class); });
  table.field("shapes", [](const Row& row) { return shapes_json(row.inputs); });
  table.field("dtype", [](const Row& row) { return null_if_empty(row.dtype); });
  table.field("inputs", [](const Row& row) { return row.inputs; });
  table.field("backward", [](const Row& row) { return row.is_backward; });
  table.field("calls", [](const Row& row) { return row.whole.calls; });
  table.field("gpu_ns", [](const Row& row) { return row.whole.gpu; });
  table.field("inclusive_gpu_ns", [](const Row& row) { return row.whole.inclusive; });
  table.field("flops", [](const Row& row) { return amount_json(row.whole.flops.all); });
  table.field("bytes", [](const Row& row) { return amount_json(row.whole.bytes.all); });
  table.field("flops_per_s", [](const Row& row) { return amount_json(row.whole.flops.per_second()); });
  table.field("bytes_per_s", [](const Row& row) { return amount_json(row.whole.bytes.per_second()); });
  table.field("precision", [](const Row& row) { return null_if_empty(precision_name(row.precision)); });
  table.field("share_of_peak", [](const Row& row) { return row.share_of_peak(); });
  table.field("roofline_ns", [](const Row& row) {
    const auto roofline = row.roofline(row.whole);
    return roofline ? to_value(roofline->least()) : Json();
  });
  table.field("kernels", [](const Row& row) {
    Json kernels = Json::array();
    for (const Row::NamedKernel& one : row.kernels) kernels.push_back(kernel_total_json(one.name, one));
    return kernels;
  });
  table.field("steady", [](const Row& row) {
    return Json{{"calls", row.steady.calls},
                {"gpu_ns", row.steady.gpu.count()},
                {"flops", row.whole.flops.all ? amount_json(row.steady.flops.all.value_or(0)) : Json()}};
  });
  table.field("where", [](const Row& row) { return line_json(row.line.value_or(Frame()), row.frames); });
  table.in_json = true;
  table.is_known = !rows.empty();
  return table;
}

Json achieved_json(const AchievedFlops& achieved) {
  const auto share = [&](Time part) {
    return achieved.work > Time(0) ? Json(ratio(part, achieved.work)) : Json();
  };
  return {{"flops", amount_json(achieved.flops())},
          {"flops_per_s", amount_json(achieved.per_second())},
          {"share_of_peak", to_value(achieved.share_of_peak())},
          {"counted_share", share(achieved.counted)},
          {"unknown_share", share(achieved.unknown)}};
}

// Its times are those of the average rank, and of one step if there are steps.
Table operator_lines(std::string name, const std::vector<OperatorLine>& rows, const Program& program,
                     size_t ranks) {
  using Row = OperatorLine;
  const auto each = [&](Time total) {
    return program.per_step(divided(total, ranks)).value_or(divided(total, ranks));
  };
  const auto if_judged = [](const Row& row, const Json& value) {
    return row.second.judged > Time(0) ? value : Json();
  };
  const auto rate = [](const Row& row, double amount) {
    if (amount == 0 || row.second.total == Time(0)) return Json();
    return Json(amount / std::chrono::duration<double>(row.second.total).count());
  };
  TableOf table(std::move(name), rows);
  table.column("gain_ns", "to gain", Unit::time,
               [&](const Row& row) { return if_judged(row, to_value(each(row.second.to_gain()))); });
  table.column("gpu_ns", "GPU time", Unit::time, [&](const Row& row) { return each(row.second.total); });
  table.column("share_of_roofline", "of roofline", Unit::share,
               [&](const Row& row) { return if_judged(row, ratio(row.second.least, row.second.judged)); });
  table.column("bound", "bound by", Unit::text, [&](const Row& row) {
    return if_judged(row, row.second.least_by_flops * 2 > row.second.least ? "compute" : "memory");
  });
  table
      .column("", "TFLOP/s", Unit::real,
              [&](const Row& row) { return rate(row, row.second.flops / flops_in_tera); })
      .in_text_as([&](const Row& row) {
        const bool only_moves = row.second.bytes > 0 && !multiplies_matrices(row.second.work_class);
        return only_moves ? "-" : format_value(rate(row, row.second.flops / flops_in_tera), Unit::real);
      });
  table.column("", "bandwidth", Unit::bytes_per_second,
               [&](const Row& row) { return rate(row, row.second.bytes); });
  table.column("name", "operator", Unit::text, [](const Row& row) { return row.first.name; })
      .shown_as([](const Row& row) { return abridged(row.first.text(), longest_operator_on_page); })
      .in_text_as([](const Row& row) { return abridged(row.first.text(), longest_operator_in_text); });
  table.field("tensors", [](const Row& row) { return null_if_empty(row.first.shapes); });
  table.column("dtype", Heading::on_page("Type"), Unit::text,
               [](const Row& row) { return null_if_empty(row.first.dtype); });
  table.column("class", Heading::on_page("Class"), Unit::text,
               [](const Row& row) { return class_name(row.second.work_class); });
  table
      .column("where", "line", Unit::text,
              [](const Row& row) { return line_json(row.first.line, row.second.stack); })
      .shown_as([](const Row& row) {
        return row.first.line.function.empty() ? Json() : Json(frame_text(row.first.line));
      });
  // A column in which nothing is known is left out for people.
  for (Column& column : table.columns) {
    if (std::all_of(column.values.begin(), column.values.end(),
                    [](const Json& value) { return value.is_null(); }))
      column.heading = no_heading;
  }
  return table;
}

std::string lead_of_operators(const Totals& steady, const Program& program, const ProcessInfo& process) {
  const auto& achieved = steady.get<AchievedFlops>();
  return achieved_text(achieved, steady.get<OperatorTotals>(), program) +
         (!process.imported || achieved.has_shapes ? ""
          : is_from_nsys(process) ? " Record with nsys profile --pytorch=autograd-shapes-nvtx."
                                  : " Record the trace with record_shapes=True.") +
         (program.steps ? " Times are for one step" : " Times are totals") +
         (achieved.ranks > 1 ? " of the average rank." : ".");
}

const char* const roofline_is =
    " The roofline is the least time that the GPU's peak FLOP/s and memory bandwidth allow; no kernel quite "
    "reaches it.";

}  // namespace

void add_rank_operator_tables(const RankReport& report, const Program& program, Tables& tables) {
  tables.push_back(operator_table(report.details.get<std::vector<RatedOperator>>()));
  const std::vector<OperatorLine> rows = report.steady_totals.get<OperatorTotals>().costliest_first();
  if (rows.empty()) return;
  tables.emplace_back(operator_lines("operators", rows, program, 1)).text = {
      {"Operators" + program.scope(), most_operators_in_rank_text, " (the costliest {} of {})"},
      lead_of_operators(report.steady_totals, program, report.summary.process)};
}

void add_job_operator_tables(const Summary& summary, Tables& tables) {
  std::vector<OperatorLine> rows = summary.steady_totals.get<OperatorTotals>().costliest_first();
  if (rows.empty()) return;
  const auto& achieved = summary.steady_totals.get<AchievedFlops>();
  const std::string lead = lead_of_operators(summary.steady_totals, summary, summary.ranks.at(0).process);

  std::vector<OperatorLine> slow;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(slow), [&](const OperatorLine& row) {
    return row.second.to_gain() > achieved.work * least_listed_gain;
  });
  std::stable_sort(slow.begin(), slow.end(),
                   [](const auto& a, const auto& b) { return a.second.to_gain() > b.second.to_gain(); });
  slow.resize(std::min(slow.size(), most_operators_in_summary));
  Table& below = tables.emplace_back(operator_lines("below_roofline", slow, summary, achieved.ranks));
  below.in_json = true;
  below.fields_before = {{"achieved", achieved_json(achieved)}};
  if (!slow.empty()) {
    below.text = {{"Operators furthest below their roofline" + summary.scope()}, lead + roofline_is};
    below.page = {{lead + roofline_is + " These operators are furthest below it."},
                  "operators",
                  "Operators",
                  "operators"};
  }

  Table& all = tables.emplace_back(operator_lines("operators", rows, summary, achieved.ranks));
  all.page = {{slow.empty() ? lead : "All operators with GPU work" + summary.scope() + ".", most_page_rows,
               " These are the costliest {} of {}; the rank reports have all."},
              "operators",
              "Operators"};
  if (slow.empty())
    all.text = {{"Operators" + summary.scope(),
                 most_operators_in_summary,
                 " (the costliest {} of {})",
                 {"GPU time", "TFLOP/s", "bandwidth", "operator", "line"}},
                lead};
}

}  // namespace gpu_profile
