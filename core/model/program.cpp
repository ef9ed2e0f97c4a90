#include "core/model/program.hpp"

#include <algorithm>
#include <array>

namespace gpu_profile {
namespace {

// What ends the job matters more than what slows it.
int urgency(const Finding& finding) {
  constexpr Time soon = 24h;
  if (finding.kind == "out-of-memory") return 3;
  if (finding.kind == "hang") return 2;
  return finding.time_left.value_or(never) < soon ? 1 : 0;
}

}  // namespace

bool has_hang(const Findings& findings) {
  return std::ranges::any_of(findings, [](const Finding& one) { return one.kind == "hang"; });
}

void reduce_cost(Finding& finding, double part) {
  // The rest is within the noise of the figures, and no sentence is spent on it.
  constexpr double nearly_all = 0.9, nearly_none = 0.1;
  if (part < nearly_none) part = 0;
  for (std::optional<Time>* cost : {&finding.cost_total, &finding.cost_per_step}) {
    if (*cost) *cost = Time(static_cast<int64_t>(static_cast<double>((*cost)->count()) * part));
  }
  if (part >= nearly_all) return;
  const Time rest = finding.cost_per_step.value_or(finding.cost_total.value_or(Time(0)));
  finding.text += part == 0
                      ? " That is hidden behind other findings, and costs time only once those are fixed."
                      : " Only " + format_time(rest) + " of that adds to the other findings.";
}

void sort_by_cost(Findings& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::pair(urgency(a), a.cost_total) > std::pair(urgency(b), b.cost_total);
  });
}

void sort_by_gain(Findings& findings) {
  sort_by_cost(findings);
  const auto merit = [](const Finding& one) {
    return std::pair(urgency(one), one.saving_per_step ? one.saving_per_step : one.cost_per_step);
  };
  std::stable_sort(findings.begin(), findings.end(),
                   [&](const Finding& a, const Finding& b) { return merit(a) > merit(b); });
}

const char* phase_name(Phase::Kind kind) {
  constexpr std::array names{"start-up", "steady", "other", "pause", "end"};
  return names.at(static_cast<size_t>(kind));
}

std::string Program::scope() const {
  return steps ? " in the steady steps" : !iterations.empty() && sees_start ? " after the start-up" : "";
}

bool Program::generates_text() const {
  return std::any_of(iterations.begin(), iterations.end(),
                     [](const IterationKind& kind) { return kind.name == "decode"; });
}

Time Program::time_in(Phase::Kind kind) const {
  Time sum{0};
  for (const Phase& phase : phases) sum += phase.kind == kind ? phase.span.length() : Time(0);
  return sum;
}

}  // namespace gpu_profile
