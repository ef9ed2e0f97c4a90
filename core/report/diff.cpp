#include "core/report/diff.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/report/json.hpp"
#include "core/report/tables.hpp"
#include "core/report/text.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// The text shows the largest changes of each kind, and JSON has all.
constexpr size_t most_changes = 10;
constexpr size_t longest_changed_name = 70;
constexpr size_t most_changed_findings = 5;
// A change of less than this part of the whole is left out of the text, as noise.
constexpr int whole_over_least_change = 500;
// Below this, the first sentence would print "0.0%".
constexpr double least_percent = 0.05;
// The mean gets a sentence when its change and the median's are this many points apart.
constexpr double points_between_mean_and_median = 5;

std::vector<Change> changed_parts(const Summary& before, const Summary& after, bool per_step) {
  const auto each = [&](const Summary& summary, Time sum) {
    return divided(sum, summary.ranks.size() * (per_step ? summary.grid.steady_steps() : 1));
  };
  const Breakdown a = before.total_breakdown(per_step);
  const Breakdown b = after.total_breakdown(per_step);
  std::vector<Change> parts;
  for (size_t part = 0; part < a.size(); ++part) {
    if (a[part].is_shown() || b[part].is_shown())
      parts.push_back({a[part].name, each(before, a[part].time), each(after, b[part].time)});
  }
  return parts;
}

Table changes_table(const char* name, const char* heading, const std::vector<Change>& changes, Time least) {
  const bool of_kernels = name == std::string_view("kernels");
  TableOf table(name, changes);
  table.column("name", heading, Unit::text, &Change::name).in_text_as([&](const Change& change) {
    return abridged(of_kernels ? shorten_kernel_name(change.name) : change.name, longest_changed_name);
  });
  table.column("a_ns", "A", Unit::time, &Change::before);
  table.column("b_ns", "B", Unit::time, &Change::after);
  table.column("", "change", Unit::time, [](const Change& change) {
    return (change.by() > Time(0) ? "+" : "") + format_time(change.by());
  });
  table.column("", "", Unit::percent, [](const Change& change) {
    return change.before == change.after ? ""
           : change.before == Time(0)    ? "new"
           : change.after == Time(0)     ? "gone"
                                         : fmt::format("{:+.0f}%", 100 * ratio(change.by(), change.before));
  });
  table.in_json = true;
  const auto is_large = [&](const Change& change) { return std::chrono::abs(change.by()) >= least; };
  if (const auto large = static_cast<size_t>(std::count_if(changes.begin(), changes.end(), is_large));
      large > 0)
    table.text = {{"", std::min(large, most_changes), "", {"A", "B", "change", "", heading}}};
  return table;
}

Tables change_tables(const Summary& before, const Summary& after, const Difference& difference) {
  const Time least = std::max(difference.whole.before / whole_over_least_change, Time(1));
  return {changes_table("parts", "GPU time", changed_parts(before, after, difference.per_step), Time(0)),
          changes_table("host_ranges", "range, on the host", difference.host_ranges, least),
          changes_table("gpu_ranges", "range, on the GPU", difference.gpu_ranges, least),
          changes_table("collectives", "collective", difference.collectives, least),
          changes_table("kernels", "kernel", difference.kernels, least)};
}

// The median hides what happens in a minority of the steps.
std::string means_apart(const Summary& before, const Summary& after, double median_percent) {
  if (!before.steps || !after.steps) return "";
  const double percent = 100 * ratio(after.steps->mean - before.steps->mean, before.steps->mean);
  if (std::abs(percent - median_percent) < points_between_mean_and_median) return "";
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
  return own.empty() ? "" : std::string("\n") + title + "\n" + findings_text(own, most_changed_findings);
}

}  // namespace

std::string diff_text(const NamedSummary& before, const NamedSummary& after) {
  const Difference difference = difference_between(before.summary, after.summary);
  const Change& whole = difference.whole;
  const double percent = 100 * ratio(whole.by(), whole.before);
  const std::string comparison =
      std::abs(percent) < least_percent
          ? "as fast as"
          : fmt::format("{:.1f}% {} than", std::abs(percent), percent > 0 ? "slower" : "faster");
  std::string changes;
  for (const Table& table : change_tables(before.summary, after.summary, difference)) {
    if (table.text) changes += "\n" + table_text(table);
  }
  return fmt::format("B is {} A: the {} went from {} to {}.\n", comparison, whole.name,
                     format_time(whole.before), format_time(whole.after)) +
         means_apart(before.summary, after.summary, percent) + describe_side("A", before) +
         describe_side("B", after) +
         (difference.per_step
              ? "Times are means for one step of one rank; those of ranges and kernels include any warm-up.\n"
              : "Times are means for one rank.\n") +
         changes + findings_only_in("New in B", after.summary, before.summary) +
         findings_only_in("Gone in B", before.summary, after.summary);
}

std::string diff_json(const NamedSummary& before, const NamedSummary& after) {
  const Difference difference = difference_between(before.summary, after.summary);
  return json_text({{"a", before.folder},
                    {"b", after.folder},
                    {"per_step", difference.per_step},
                    {"whole", table_json(changes_table("whole", "", {difference.whole}, Time(0)))[0]}},
                   change_tables(before.summary, after.summary, difference));
}

}  // namespace gpu_profile
