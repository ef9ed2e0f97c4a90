#include "core/report/sections.hpp"

#include <fmt/core.h>

#include "core/model/wording.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {

std::string findings_text(const std::vector<Finding>& findings, size_t most) {
  std::string text;
  for (size_t index = 0; index < std::min(findings.size(), most); ++index)
    text += paragraph(fmt::format("  {}. ", index + 1), findings[index].text);
  if (findings.size() > most)
    text += "  ... and " + counted(findings.size() - most, "smaller finding") + "\n";
  return text;
}

std::string steps_section(const std::optional<StepStatistics>& steps) {
  if (!steps) return "";
  std::string text =
      "\nSteps: " + format_count(steps->count) +
      (steps->range.empty() ? ", from the repeating sequence of kernels"
                            : printable(", from the range \"" + abridged(steps->range, 60) + "\"")) +
      "\n";
  text += fmt::format("  median {}, mean {}; 80% between {} and {}; shortest {}, longest {}\n",
                      format_time(steps->median), format_time(steps->mean), format_time(steps->p10),
                      format_time(steps->p90), format_time(steps->min), format_time(steps->max));
  if (steps->warm_up > 0)
    text += fmt::format("  set apart as warm-up: the first {}, which took {}\n",
                        steps->warm_up == 1 ? "step" : counted(steps->warm_up, "step"),
                        format_time(steps->warm_up_time));
  std::vector<std::string> outliers;
  for (const auto& [index, length] : steps->outliers)
    outliers.push_back(fmt::format("step {} ({})", index, format_time(length)));
  if (!outliers.empty())
    text += paragraph("  ", counted(steps->outlier_count, "outlier") +
                                ", counting from step 0: " + join(outliers, ", ") +
                                (outliers.size() < steps->outlier_count ? ", ..." : ""));
  return text;
}

std::string ranges_section(const std::string& title, std::vector<RangeRow> rows, size_t most) {
  if (rows.empty() || rows[0].path.empty()) return "";
  const size_t all = rows.size();
  const auto weight = [](const RangeRow& row) { return std::max(row.times.cpu, row.times.gpu); };
  if (all > most) {
    std::vector<Time> weights;
    std::transform(rows.begin(), rows.end(), std::back_inserter(weights), weight);
    std::sort(weights.begin(), weights.end(), std::greater<>());
    std::erase_if(rows, [&](const RangeRow& row) { return weight(row) <= weights[most]; });
  }
  const bool names_kernels =
      std::any_of(rows.begin(), rows.end(), [](const RangeRow& row) { return !row.top_kernels.empty(); });
  TextGrid table({"<range", "calls", "host", "GPU", "GPU span", "kernels", "<",
                  names_kernels ? "<costliest kernel" : "<"});
  bool has_helpers = false;
  for (const auto& [path, times, kernels, counters] : rows) {
    has_helpers |= times.helper_kernels > 0;
    table.add(
        {path.empty() ? path_text(path) : std::string(2 * (path.size() - 1), ' ') + abridged(path.back(), 48),
         path.empty() ? "" : format_count(times.calls), path.empty() ? "" : format_time(times.cpu),
         format_time(times.gpu), path.empty() ? "" : format_time(times.gpu_span), format_count(times.kernels),
         times.helper_kernels > 0 ? "*" : "",
         kernels.empty() ? "" : abridged(shorten_kernel_name(kernels[0].first), 50)});
  }
  return "\n" + title + (rows.size() < all ? fmt::format("; the longest {} of {}", rows.size(), all) : "") +
         "\n" + table.text() +
         (has_helpers ? "  * with kernels that a helper thread launched while the range waited for it\n"
                      : "");
}

std::string collectives_section(const std::string& title, const CollectiveTable& collectives, size_t most) {
  if (collectives.empty()) return "";
  auto rows = costliest_first(collectives);
  rows.resize(std::min(rows.size(), most));
  TextGrid table({"<operation", "ranks", "calls", "size", "total", "waiting", "transfer", "bus bandwidth"});
  for (const auto& [kind, times] : rows) {
    const bool matched = times.unmatched * 2 <= times.calls;
    const auto bandwidth = times.bus_bandwidth();
    table.add(
        {abridged(kind.name, 40), kind.size > 0 ? std::to_string(kind.size) : "?", format_count(times.calls),
         times.bytes > 0 ? format_bytes(static_cast<double>(times.bytes) / static_cast<double>(times.calls))
                         : "?",
         format_time(times.total), matched ? format_time(times.wait) : "?",
         matched ? format_time(times.transfer) : "?", bandwidth ? format_bytes(*bandwidth) + "/s" : "?"});
  }
  return "\n" + title +
         (rows.size() < collectives.size()
              ? fmt::format("; the longest {} of {}", rows.size(), collectives.size())
              : "") +
         "\n" + table.text();
}

std::string path_text(const RangePath& path) {
  return path.empty() ? "(no range)" : join(path, " > ");
}

}  // namespace gpu_profile
