#include "core/report/large_job_text.hpp"

#include <fmt/core.h>

#include "core/base/short_list.hpp"
#include "core/base/statistics.hpp"
#include "core/report/grouped_ranks.hpp"
#include "core/report/job_tables.hpp"
#include "core/report/tables.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

// Ranks that differ by less are alike. Times count as shares of the rank's whole time, or of its step.
constexpr double least_share_of_time = 0.03;
constexpr double least_share_of_count = 0.05;
constexpr double least_share_of_memory = 0.02;
// A node's cores may not divide evenly among its ranks.
constexpr double least_share_of_cpus = 0.4;
// A GPU's gauges vary by this much with its place in the rack, and with the moment at which they are read.
constexpr double least_gauge_difference = 10;
constexpr double least_share_of_clock = 0.1;

constexpr size_t problems_told_of_kind = 3;
constexpr size_t widest_list_of_ranks = 100;

constexpr const char* about_groups =
    "Like ranks share a row of medians, with their least and most if they vary. Odd ones are marked *.";

// `longest_time` is the usual length of what the table's times are parts of.
void set_least_difference(RankFigure& figure, double longest_time) {
  switch (figure.unit) {
    case Unit::time: figure.least_amount = least_share_of_time * longest_time; break;
    case Unit::share: figure.least_amount = least_share_of_time; break;
    case Unit::bytes: figure.least_share = least_share_of_memory; break;
    case Unit::hertz: figure.least_share = least_share_of_clock; break;
    case Unit::percent:
    case Unit::celsius: figure.least_amount = least_gauge_difference; break;
    default: figure.least_share = least_share_of_count;
  }
}

// Without those of which nothing is known.
std::vector<RankFigure> settled_figures(std::vector<RankFigure> figures) {
  std::erase_if(figures, [](const RankFigure& figure) {
    return std::ranges::count(figure.values, std::optional<double>()) == std::ssize(figure.values);
  });
  double longest_time = 0;
  for (const RankFigure& figure : figures) {
    std::vector<double> times;
    for (const std::optional<double>& value : figure.values) {
      if (value && figure.unit == Unit::time) times.push_back(*value);
    }
    longest_time = std::max(longest_time, median(std::move(times)));
  }
  for (RankFigure& figure : figures) {
    if (figure.least_share == 0) set_least_difference(figure, longest_time);
  }
  return figures;
}

std::vector<RankFigure> gpu_time_figures(const RankGroup& ranks) {
  std::vector<RankFigure> figures;
  using Figure = std::optional<double>;
  const auto add = [&](const char* heading, Unit unit, const std::function<Figure(const RankSummary&)>& of) {
    RankFigure& figure = figures.emplace_back(RankFigure{{}, heading, unit});
    for (const RankSummary* rank : ranks) figure.values.push_back(of(*rank));
  };
  const auto add_of_time = [&](const char* heading, Unit unit,
                               const std::function<Figure(const GpuTime&)>& of) {
    add(heading, unit, [&](const RankSummary& rank) { return rank.gpu_time ? of(rank.steady) : Figure(); });
  };
  if (std::ranges::any_of(ranks, [](const RankSummary* rank) { return rank->gpus.size() > 1; }))
    add("GPUs", Unit::count, [](const RankSummary& rank) { return rank.gpus.size(); });
  add("CPUs", Unit::count, [](const RankSummary& rank) {
    return rank.process.cpus.empty() ? Figure() : rank.process.cpus.size();
  });
  figures.back().least_share = least_share_of_cpus;
  add_of_time("kernels", Unit::count, [](const GpuTime& time) { return time.kernels; });
  add_of_time("span", Unit::time, [](const GpuTime& time) { return time.total().count(); });
  const Breakdown totals = steady_breakdown(ranks);
  for (size_t part = 0; part < totals.size(); ++part) {
    if (!totals[part].is_shown()) continue;
    add_of_time(totals[part].heading, Unit::share, [&](const GpuTime& time) {
      return time.total() > Time(0) ? ratio(breakdown(time)[part].time, time.total()) : Figure();
    });
  }
  if (std::ranges::any_of(ranks, [](const RankSummary* rank) { return rank->steady.overlap > Time(0); }))
    add_of_time("hidden comm.", Unit::time, [](const GpuTime& time) { return time.overlap.count(); });
  return settled_figures(std::move(figures));
}

// The text's columns of quantities.
std::vector<RankFigure> figures_in(const Table& table) {
  std::vector<RankFigure> figures;
  for (const Column& column : table.columns) {
    if (!column.heading.text || column.unit == Unit::id || column.unit == Unit::text) continue;
    RankFigure& figure = figures.emplace_back(RankFigure{{}, *column.heading.text, column.unit});
    for (const Json& value : column.values)
      figure.values.push_back(value.is_number() ? std::optional(value.get<double>()) : std::nullopt);
  }
  return settled_figures(std::move(figures));
}

// The latest of `candidates` for each row of a table whose first column is the rank. Empty if one has none.
RankGroup ranks_in_rows(const Table& table, const RankGroup& candidates) {
  std::map<Json, const RankSummary*> by_number;
  for (const RankSummary* rank : candidates) by_number[number(rank->identity.rank)] = rank;
  RankGroup ranks;
  for (const Json& value : table.columns.at(0).values) ranks.push_back(by_number[value]);
  return std::ranges::count(ranks, nullptr) == 0 ? ranks : RankGroup();
}

RankGroup all_ranks_of(const Summary& summary) {
  RankGroup ranks;
  for (const RankSummary& rank : summary.ranks) ranks.push_back(&rank);
  return ranks;
}

std::string job_table_text(const Table& table, const Summary& summary) {
  const bool is_memory = table.name == "memory_ranks";
  if (!table.text || table.rows <= most_ranks_ungrouped || (!is_memory && table.name != "ranks"))
    return table_text(table);
  const RankGroup ranks = ranks_in_rows(table, is_memory ? summary.main_ranks() : all_ranks_of(summary));
  // A table that cannot be grouped keeps to its own limit of rows.
  if (ranks.empty()) return table_text(table);
  return "\n" + table.text->title + "\n" + paragraph("  ", is_memory ? table.text->lead : about_groups) +
         grouped_ranks_text(remarked_ranks(summary, ranks, is_memory ? RemarksOn::memory : RemarksOn::watch),
                            figures_in(table));
}

std::string untold_problems_sentence(std::span<const Problem* const> untold) {
  std::vector<Rank> ranks;
  std::set<std::string, decltype(&natural_less)> hosts(natural_less);
  for (const Problem* problem : untold) {
    ranks.insert(ranks.end(), problem->ranks.begin(), problem->ranks.end());
    hosts.insert(problem->hosts.begin(), problem->hosts.end());
  }
  const std::string whom = !ranks.empty()   ? ", of " + ranks_in_brief(ranks)
                           : !hosts.empty() ? ", on " + name_hosts({hosts.begin(), hosts.end()})
                                            : "";
  return fmt::format("summary.json has {} of this kind ({}){}.", counted(untold.size(), "more problem"),
                     untold[0]->kind, whom);
}

}  // namespace

std::string ranks_in_brief(const std::vector<Rank>& ranks) {
  std::vector<int> numbers;
  std::ranges::transform(ranks, std::back_inserter(numbers), number);
  return format_ranges(numbers).size() <= widest_list_of_ranks
             ? name_ranks(ranks)
             : "ranks " + short_list(numbers, widest_list_of_ranks);
}

std::string ranks_text(const Summary& summary) {
  if (summary.ranks.size() <= most_ranks_ungrouped) return table_text(steady_ranks_table(summary));
  const RankGroup ranks = all_ranks_of(summary);
  return "\n" + steady_ranks_title(summary) + "\n" + paragraph("  ", about_groups) +
         grouped_ranks_text(remarked_ranks(summary, ranks, RemarksOn::gpu_time), gpu_time_figures(ranks));
}

std::string job_tables_text(const Tables& tables, const Summary& summary) {
  std::string text;
  for (const Table& table : tables) text += job_table_text(table, summary);
  return text;
}

std::string problems_text(const Summary& summary, std::string_view lead) {
  std::map<std::string_view, std::vector<const Problem*>> by_kind;
  for (const Problem& problem : summary.problems) by_kind[problem.kind].push_back(&problem);
  const bool is_large = std::max<size_t>(summary.ranks.size(), static_cast<size_t>(summary.expected_ranks)) >
                        most_ranks_ungrouped;
  // The sentence on the rest stands for two at least.
  const size_t most_of_kind = is_large ? problems_told_of_kind + 1 : most_ranks_ungrouped;
  std::map<std::string_view, size_t> seen;
  std::string text;
  for (const Problem& problem : summary.problems) {
    const std::vector<const Problem*>& of_kind = by_kind[problem.kind];
    const size_t place = ++seen[problem.kind];
    if (of_kind.size() <= most_of_kind || place <= problems_told_of_kind)
      text += paragraph(lead, problem.text);
    if (of_kind.size() > most_of_kind && place == problems_told_of_kind)
      text += paragraph(lead, untold_problems_sentence(std::span(of_kind).subspan(place)));
  }
  return text;
}

}  // namespace gpu_profile
