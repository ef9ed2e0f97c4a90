#include "core/analysis/uneven_steps/drift.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/analysis/host/idle_lines.hpp"
#include "core/analysis/host/lines/explanation.hpp"

namespace gpu_profile {
namespace {

// The run is cut into this many parts, each with enough steps for a median.
constexpr size_t parts_of_run = 5, least_steps_in_part = 4;
// The last part has to be this much slower than the first, since clocks fall by a few percent as a GPU warms.
constexpr Percent least_rise{10};
// It also has to be this many standard errors slower, and no part may fall back by more than a part of the
// rise.
constexpr double standard_errors_of_rise = 5;
constexpr Percent most_fall_back{25};
constexpr Percent least_cost_of_drift{3};
// With this much of the growth in waiting, it is a straggler that drifts.
constexpr Percent waiting_for_straggler{33};
// A part of the time with less of the growth only varies.
constexpr Percent least_part_of_growth{10};

struct Rise {
  Time from{0}, to{0};
  Time mean{0};
};

std::optional<Rise> rise_of(const StepStatistics& steps) {
  std::vector<Time> lengths = steps.lengths;
  for (const SlowStep& stall : steps.stalls) lengths[stall.step - steps.warm_up] = never;
  std::erase(lengths, never);
  const size_t size = lengths.size() / parts_of_run;
  if (size < least_steps_in_part) return std::nullopt;
  std::vector<Time> middles, spreads;
  for (size_t part = 0; part < parts_of_run; ++part) {
    const auto first =
        lengths.begin() + static_cast<ptrdiff_t>(part * (lengths.size() - size) / (parts_of_run - 1));
    const std::vector<Time> own(first, first + static_cast<ptrdiff_t>(size));
    middles.push_back(median(own));
    spreads.push_back(robust_deviation(own));
  }
  const Time rise = middles.back() - middles[0];
  const Time noise = scaled(std::max({spreads[0], spreads.back(), median(spreads)}),
                            standard_errors_of_rise * std::sqrt(2 / static_cast<double>(size)));
  if (!reaches(rise, least_rise, middles[0]) || rise < noise) return std::nullopt;
  for (size_t part = 1; part < parts_of_run; ++part) {
    if (exceeds(middles[part - 1] - middles[part], most_fall_back, rise)) return std::nullopt;
  }
  // By means, since a step's usual noise is no part of the drift.
  const auto mean_of = [&](size_t count) {
    return divided(std::accumulate(lengths.begin(), lengths.begin() + static_cast<ptrdiff_t>(count), Time(0)),
                   count);
  };
  return Rise{middles[0], middles.back(), mean_of(lengths.size()) - mean_of(size)};
}

// How much more of each part a rank's average step has than its first steps have.
Breakdown growth_of(const RankSummary& rank, const StepGrid& grid) {
  std::vector<const Cell*> cells;
  for (size_t cell = grid.first_compared; cell < grid.end_compared; ++cell) {
    // Cells of many steps each have their share of the stalls.
    if (grid.steps_in_cell > 1 || grid.slow_steps_in(cell) == 0) cells.push_back(&rank.cells[cell]);
  }
  const size_t first = std::max<size_t>(cells.size() / parts_of_run, 1);
  const auto grown = [&](Time Cell::*part) {
    Time early{0}, all{0};
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      all += cells[cell]->*part;
      if (cell < first) early = all;
    }
    return std::max(divided(divided(all, cells.size()) - divided(early, first), grid.steps_in_cell), Time(0));
  };
  return breakdown_of_cell({grown(&Cell::compute), grown(&Cell::wait), grown(&Cell::transfer),
                            grown(&Cell::copy), grown(&Cell::idle)},
                           rank.steady.is_split());
}

Remedies remedies_of_drift(const StepStatistics& steps, const Breakdown& growth) {
  Remedy remedy{.kind = Remedy::Kind::like_first_steps};
  for (size_t step = steps.warm_up; step < steps.count; ++step) remedy.steps.push_back(step);
  for (const SlowStep& stall : steps.stalls) remedy.steps[stall.step - steps.warm_up] = SIZE_MAX;
  std::erase(remedy.steps, SIZE_MAX);
  Remedies all;
  for (const auto& [place, part] : {std::pair(compute_part, Remedy::Part::compute),
                                    {transfer_part, Remedy::Part::transfer},
                                    {unsplit_communication, Remedy::Part::transfer},
                                    {copy_part, Remedy::Part::copy},
                                    {idle_part, Remedy::Part::idle}}) {
    if (reaches(growth.at(place).time, least_part_of_growth, sum_of(growth)))
      all.emplace_back(remedy).part = part;
  }
  return all;
}

}  // namespace

void find_drift(const StepStatistics& steps, const StepGrid& grid, const RankGroup& ranks,
                const LineBook& book, Findings& findings) {
  // Each token attends to more than the one before it.
  const std::optional<Rise> rise = steps.evidence == StepEvidence::tokens ? std::nullopt : rise_of(steps);
  if (!rise || !reaches(rise->mean, least_cost_of_drift, steps.mean)) return;
  Breakdown parts = breakdown({});
  Charges charges;
  for (const RankSummary* rank : ranks) {
    const Breakdown own = growth_of(*rank, grid);
    parts += own;
    charges.by_rank[rank->identity.rank] = {own[idle_part].time, own[copy_part].time};
  }
  const std::string from_to = fmt::format("from {} in the first fifth of the steps to {} in the last",
                                          format_time(rise->from), format_time(rise->to));
  const auto straggler = std::find_if(findings.begin(), findings.end(),
                                      [](const Finding& one) { return one.kind == "straggler"; });
  if (straggler != findings.end() && reaches(parts[wait_part].time + parts[unsplit_communication].time,
                                             waiting_for_straggler, sum_of(parts))) {
    straggler->text += " It gets worse: the median step drifts " + from_to + ".";
    return;
  }
  const size_t largest = largest_part(parts);
  findings.push_back(
      {.kind = "drift",
       .ranks = numbers_of(ranks),
       .cost_total = rise->mean * static_cast<int64_t>(grid.steady_steps),
       .cost_per_step = rise->mean,
       .text =
           fmt::format("The steps get slower: their median drifts {}, which costs {} a step ({}).{}", from_to,
                       format_time(rise->mean), format_share(rise->mean, steps.mean),
                       parts[largest].time == Time(0)
                           ? ""
                           : fmt::format(" What grows the most is {}.",
                                         largest == idle_part ? "the GPU's idle time" : parts[largest].name)),
       .charges = std::move(charges)});
  findings.back().remedies = remedies_of_drift(steps, parts);
  if (largest != idle_part || parts[largest].time == Time(0)) return;
  Lines grown;
  for (const RankSummary* rank : ranks)
    grown.insert(grown.end(), rank->get<IdleLines>().grown.begin(), rank->get<IdleLines>().grown.end());
  const Explanation explained =
      explain_lines(merged(std::move(grown)), book, *ranks[0], ranks[0]->get<IdleLines>().has_samples);
  explained.give_to(findings.back());
  if (!explained.text.empty()) findings.back().text += " " + explained.text;
}

}  // namespace gpu_profile
