#include "core/report/diff.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/report/breakdown.hpp"
#include "core/report/json_parts.hpp"
#include "core/report/sections.hpp"
#include "core/report/text_grid.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

std::vector<Change> changed_parts(const Summary& before, const Summary& after, bool per_step) {
  const auto each = [&](const Summary& summary, Time sum) {
    return divided(sum, summary.ranks.size() * (per_step ? summary.grid.steady_steps() : 1));
  };
  const Breakdown a = total_breakdown(before, per_step);
  const Breakdown b = total_breakdown(after, per_step);
  std::vector<Change> parts;
  for (size_t part = 0; part < a.size(); ++part) {
    if (a[part].is_shown() || b[part].is_shown())
      parts.push_back({a[part].name, each(before, a[part].time), each(after, b[part].time)});
  }
  return parts;
}

std::string changes_section(const std::string& title, const std::vector<Change>& changes, Time least,
                            bool kernels = false) {
  constexpr size_t most_rows = 10;
  TextGrid table({"A", "B", "change", "", "<" + title});
  size_t rows = 0;
  for (const Change& change : changes) {
    if (std::chrono::abs(change.by()) < least || rows++ >= most_rows) continue;
    const std::string relative = change.before == change.after ? ""
                                 : change.before == Time(0)    ? "new"
                                 : change.after == Time(0)
                                     ? "gone"
                                     : fmt::format("{:+.0f}%", 100 * ratio(change.by(), change.before));
    table.add({format_time(change.before), format_time(change.after),
               (change.by() > Time(0) ? "+" : "") + format_time(change.by()), relative,
               abridged(kernels ? shorten_kernel_name(change.name) : change.name, 70)});
  }
  return rows == 0 ? "" : "\n" + table.text();
}

// The median hides what happens in a minority of the steps.
std::string means_apart(const Summary& before, const Summary& after, double median_percent) {
  if (!before.steps || !after.steps) return "";
  const double percent = 100 * ratio(after.steps->mean - before.steps->mean, before.steps->mean);
  if (std::abs(percent - median_percent) < 5) return "";
  return fmt::format("But the mean step went from {} to {} ({:+.0f}%): some steps changed more than most.\n",
                     format_time(before.steps->mean), format_time(after.steps->mean), percent);
}

std::string describe_side(const char* letter, const NamedSummary& side) {
  const Summary& summary = side.summary;
  return printable(fmt::format("{}: {}, {}, {}{}", letter, side.folder, counted(summary.ranks.size(), "rank"),
                               summary.steps ? counted(summary.steps->count, "step") : "no steps",
                               summary.complete ? "" : ", incomplete")) +
         "\n";
}

// Those of `side` that `other` does not have.
std::string findings_only_in(const char* title, const Summary& side, const Summary& other) {
  std::vector<Finding> own = side.findings;
  std::erase_if(own, [&](const Finding& finding) {
    return std::any_of(other.findings.begin(), other.findings.end(), [&](const Finding& theirs) {
      return std::tie(theirs.kind, theirs.cause, theirs.range) ==
             std::tie(finding.kind, finding.cause, finding.range);
    });
  });
  return own.empty() ? "" : std::string("\n") + title + "\n" + findings_text(own, 5);
}

Json change_json(const Change& change) {
  return {{"name", change.name}, {"a_ns", change.before.count()}, {"b_ns", change.after.count()}};
}

}  // namespace

std::string diff_text(const NamedSummary& before, const NamedSummary& after) {
  const Difference difference = difference_between(before.summary, after.summary);
  const Change& whole = difference.whole;
  const double percent = 100 * ratio(whole.by(), whole.before);
  const std::string match = std::abs(percent) < 0.05 ? "as fast as"
                                                     : fmt::format("{:.1f}% {} than", std::abs(percent),
                                                                   percent > 0 ? "slower" : "faster");
  const Time least = std::max(whole.before / 500, Time(1));
  return fmt::format("B is {} A: the {} went from {} to {}.\n", match, whole.name, format_time(whole.before),
                     format_time(whole.after)) +
         means_apart(before.summary, after.summary, percent) + describe_side("A", before) +
         describe_side("B", after) +
         (difference.per_step
              ? "Times are means for one step of one rank; those of ranges and kernels include any warm-up.\n"
              : "Times are means for one rank.\n") +
         changes_section("GPU time", changed_parts(before.summary, after.summary, difference.per_step),
                         Time(0)) +
         changes_section("range, on the host", difference.host_ranges, least) +
         changes_section("range, on the GPU", difference.gpu_ranges, least) +
         changes_section("collective", difference.collectives, least) +
         changes_section("kernel", difference.kernels, least, true) +
         findings_only_in("New in B", after.summary, before.summary) +
         findings_only_in("Gone in B", before.summary, after.summary);
}

std::string diff_json(const NamedSummary& before, const NamedSummary& after) {
  const Difference difference = difference_between(before.summary, after.summary);
  return to_text(
      {{"format", json_format},
       {"a", before.folder},
       {"b", after.folder},
       {"per_step", difference.per_step},
       {"whole", change_json(difference.whole)},
       {"parts", array_of(changed_parts(before.summary, after.summary, difference.per_step), change_json)},
       {"host_ranges", array_of(difference.host_ranges, change_json)},
       {"gpu_ranges", array_of(difference.gpu_ranges, change_json)},
       {"collectives", array_of(difference.collectives, change_json)},
       {"kernels", array_of(difference.kernels, change_json)}});
}

}  // namespace gpu_profile
