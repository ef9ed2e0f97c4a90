#include "core/report/diff_page.hpp"

#include "core/model/stack_json.hpp"
#include "core/report/charts/charts.hpp"
#include "core/report/overview.hpp"
#include "core/report/page_file.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view diff_bundle =
#include "diff-page.inc"
    ;

Json changed_findings_json(const Summary& side, const Summary& other) {
  Json findings = Json::array();
  for (const Finding& finding : findings_only_in(side, other)) {
    findings.push_back({{"kind", finding.kind},
                        {"text", told_with_saving(finding, side)},
                        {"where", where_json(finding.where)}});
  }
  return findings;
}

Json side_json(const NamedSummary& side, const NamedSummary& other) {
  const Summary& summary = side.summary;
  Json problems = Json::array();
  for (const Problem& problem : summary.problems) {
    if (!summary.complete) problems.push_back(problem.text);
  }
  return {{"about", side_text(side)},
          {"problems", std::move(problems)},
          {"finding_count", summary.findings.size()},
          {"own_findings", changed_findings_json(summary, other.summary)},
          {"steps", steps_chart(summary)}};
}

}  // namespace

// Its figures are those of diff_json, of whose tables it has the largest changes.
std::string diff_page(const ProfileComparison& comparison) {
  const auto& [before, after, limit, difference] = comparison;
  Json figures = Json::parse(diff_json(comparison)), row_counts = Json::object();
  for (const auto& [name, rows] : figures.items()) {
    if (!rows.is_array()) continue;
    row_counts[name] = rows.size();
    if (rows.size() > most_page_rows) rows.erase(rows.begin() + most_page_rows, rows.end());
  }
  for (Json& kernel : figures["kernels"])
    kernel["short_name"] = shorten_kernel_name(kernel["name"].get<std::string>());
  // Without steps on both sides the tables are of the whole window, and the trees would not be.
  const bool has_like_idle = before.summary.steps.has_value() == after.summary.steps.has_value();
  Json data{
      {"answer", split(answer_text(comparison), '\n')},
      {"cautions", cautions_about(comparison)},
      {"limit", limit_sentences(comparison)},
      {"row_counts", std::move(row_counts)},
      {"sides", Json::array({side_json(before, after), side_json(after, before)})},
      {"idle", has_like_idle ? idle_comparison(before.summary, after.summary, difference.per_step) : Json()},
      {"figures", std::move(figures)}};
  make_printable(data);
  return page_with(diff_bundle, data);
}

}  // namespace gpu_profile
