#include "core/report/overview.hpp"

#include <fmt/core.h>

#include "core/analysis/efficiency/faults.hpp"
#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/memory/peaks.hpp"
#include "core/base/text.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// A phase that takes less of the program's time is only in JSON and on the page.
constexpr Percent least_phase_in_line{1};
constexpr size_t longest_kernel_in_overview = 60;

std::string share_beside_others(Time part, Time whole) {
  const std::string share = format_share(part, whole);
  return share == "100%" && part < whole ? ">99%" : share;
}

std::string first_steps(size_t count) {
  return count == 1 ? "the first step" : "the first " + counted(count, "step");
}

std::string running_phrase(const Program& program, const RankGroup& ranks) {
  if (program.steps) {
    const StepStatistics& steps = *program.steps;
    return steps.lengths.size() == 1
               ? "1 step of " + format_time(steps.mean)
               : fmt::format("{} of {} on average (median {})", counted(steps.lengths.size(), "step"),
                             format_time(steps.mean), format_time(steps.median));
  }
  std::vector<std::string> kinds;
  for (const IterationKind& kind : program.iterations)
    kinds.push_back(
        fmt::format("{} (median {})",
                    counted(kind.count, kind.name == "iteration" ? kind.name : kind.name + " iteration"),
                    format_time(kind.p50)));
  if (!kinds.empty()) return join(kinds, " and ") + " in " + format_time(program.grid.compared().length());
  uint64_t kernels = 0;
  for (const RankSummary* rank : ranks) kernels += rank->steady.kernels;
  return counted(kernels, "kernel") + " in " +
         format_time(program.time_in(Phase::Kind::other) + program.time_in(Phase::Kind::steady));
}

std::string where_time_goes(const Summary& summary) {
  const Breakdown parts = steady_breakdown(summary.main_ranks());
  const size_t largest = largest_part(parts);
  const std::string text = fmt::format("The largest part of the time is {} ({})", parts[largest].name,
                                       format_share(parts[largest].time, sum_of(parts)));
  if (largest != compute_part) return text + ".";
  auto kernels = summary.steady_totals.get<KernelTotals>().costliest_first();
  std::erase_if(kernels, [](const auto& kernel) { return is_communication_kernel(kernel.first); });
  if (kernels.empty()) return text + ".";
  Time all{0};
  for (const auto& [name, kernel] : kernels) all += kernel.total;
  return text + fmt::format(", of which \"{}\" has the most ({}).",
                            abridged(shorten_kernel_name(kernels[0].first), longest_kernel_in_overview),
                            format_share(kernels[0].second.total, all));
}

}  // namespace

std::string failure_phrase(const RankGroup& ranks) {
  RankGroup failed = ranks;
  std::erase_if(failed, [](const RankSummary* rank) {
    const Ending& ending = rank->process.ending;
    return ending.how != Ending::How::exited || ending.number.value_or(0) == 0;
  });
  if (failed.empty()) return "";
  const int code = failed[0]->process.ending.number.value_or(0);
  std::erase_if(failed, [&](const RankSummary* rank) { return rank->process.ending.number != code; });
  return fmt::format("{} failed with exit code {}", name_ranks(numbers_of(failed)), code);
}

std::vector<std::string> phase_lines(const Program& program, const RankGroup& ranks) {
  if (program.phases.empty()) return {};
  std::vector<std::string> lines;
  const auto start_up = std::find_if(program.phases.begin(), program.phases.end(),
                                     [](const Phase& phase) { return phase.kind == Phase::Kind::start_up; });
  if (start_up != program.phases.end()) {
    const Phase& first = *start_up;
    // A window may open, and a trace begin, long after the program has started.
    lines.push_back(program.sees_start ? "start-up " + format_time(first.span.length()) +
                                             (first.steps > 0 ? ", with " + first_steps(first.steps) : "")
                    : first.steps > 0
                        ? "set apart: " + first_steps(first.steps) + ", " + format_time(first.span.length())
                        : "set apart: the first " + format_time(first.span.length()));
  }
  std::vector<std::string> parts{(lines.empty() ? "" : "then ") + running_phrase(program, ranks)};
  const auto add = [&](Phase::Kind kind, const char* words) {
    if (const Time time = program.time_in(kind);
        time > Time(0) && reaches(time, least_phase_in_line, program.span.length()))
      parts.push_back(fmt::format(fmt::runtime(words), format_time(time)));
  };
  if (program.steps) {
    add(Phase::Kind::pause, "{} of that in long pauses");
    add(Phase::Kind::other, "{} of other GPU work");
  }
  add(Phase::Kind::end, "{} more to the end");
  if (const std::string failure = failure_phrase(ranks); !failure.empty()) parts.push_back(failure);
  lines.push_back(join(parts, "; "));
  return lines;
}

std::string shares_line(const RankGroup& ranks) {
  const Breakdown parts = steady_breakdown(ranks);
  std::vector<std::string> shares;
  for (const TimePart& part : parts) {
    if (part.is_shown())
      shares.push_back(fmt::format("{} {}", part.name, share_beside_others(part.time, sum_of(parts))));
  }
  return sum_of(parts) == Time(0) ? "" : join(shares, ", ");
}

std::string no_steps_sentence(const Program& program) {
  if (program.steps || program.phases.empty()) return "";
  const StepGrid& grid = program.grid;
  const std::string waits = grid.between.length() == Time(0)
                                ? ""
                                : fmt::format(
                                      " For {} of the time, in {}, the GPU has no work, which is no fault if "
                                      "it is waiting for requests.",
                                      format_share(grid.between.length(), grid.compared().length()),
                                      counted(grid.between.parts().size(), "pause"));
  switch (program.no_steps) {
    case NoSteps::as_asked: return "With no steps, as asked, the figures are over the window." + waits;
    case NoSteps::uneven:
      return "The work comes at uneven times, as a server's does, so the figures are over the window." +
             waits;
    case NoSteps::may_be_layers:
      return "Some kernels repeat, but they may be the layers of one pass and not steps, so the figures are "
             "over the window.";
    case NoSteps::nothing_repeats: break;
  }
  return "No steps were found, so the figures are over the window.";
}

std::string no_findings_text(const Summary& summary) {
  const RankGroup ranks = summary.main_ranks();
  if (sum_of(steady_breakdown(ranks)) == Time(0)) return "";
  const auto any = [&](bool (*is_so)(const RankSummary*)) {
    return std::any_of(ranks.begin(), ranks.end(), is_so);
  };
  if (!any([](const RankSummary* rank) { return !rank->has_holes(); }))
    return "No finding, since what is missing from the recordings would read as idle time.";
  std::vector<std::string> sought, unjudged;
  if (ranks.size() > 1) sought.insert(sought.end(), {"stragglers", "needless communication"});
  if (summary.steps) sought.emplace_back("steps that stall or drift");
  if (any([](const RankSummary* rank) { return !rank->process.reduced; }))
    sought.emplace_back("a GPU that waits for the host or for copies");
  const bool sees_hangs =
      summary.window && summary.window->cause == recording::StopCause::exit &&
      !any([](const RankSummary* rank) { return rank->process.imported || !rank->process.ended; });
  if (sees_hangs) sought.emplace_back("a hang");
  if (any([](const RankSummary* rank) { return has_known_peaks(*rank); })) {
    sought.emplace_back("matrix products that are off the tensor cores or unaligned");
    unjudged.emplace_back("the speed of other kernels");
  } else {
    unjudged.emplace_back("the kernels' efficiency");
  }
  if (ranks.size() > 1) unjudged.emplace_back("the network's speed");
  if (any([](const RankSummary* rank) { return rank->get<MemoryPeaks>().is_known(); })) {
    sought.emplace_back("memory that grows or runs out");
  } else {
    unjudged.emplace_back("the use of memory");
  }
  if (!summary.steps && !summary.generates_text())
    unjudged.emplace_back("long gaps that may be waiting for input");
  return fmt::format("No finding{}. {}{} It does not judge {}.",
                     summary.complete ? "" : " in what was recorded",
                     sought.empty() ? "" : "The report looked for " + listed(sought, "and") + ". ",
                     where_time_goes(summary), listed(unjudged, "or"));
}

std::string told_with_saving(const Finding& finding, const Program& program) {
  return program.steps ? told_with_saving(finding, program.steps->mean) : finding.text;
}

std::string told_with_saving(const Finding& finding, Time step) {
  if (!finding.saving_per_step) return finding.text;
  const Time saving = *finding.saving_per_step;
  std::string text = finding.text;
  if (text.size() > 1 && std::isupper(static_cast<unsigned char>(text[1])) == 0)
    text.replace(0, 1, lower_case(text.substr(0, 1)));
  if (!reaches(saving, least_saving, step))
    return "Nothing to save yet, since something else would hold the step up: " + text;
  return fmt::format("Save {} a step ({}): {}", format_time(saving), format_share(saving, step), text);
}

std::string outlook_sentence(const Program& program) {
  const auto fixes = std::count_if(program.findings.begin(), program.findings.end(),
                                   [](const Finding& one) { return !one.remedies.empty(); });
  if (fixes == 0) return "";
  if (!program.replay.ideal_step) return program.replay.doubt;
  // After a finding about memory, "that" would seem to mean it.
  const bool ends_with_other = !program.findings.back().cost_total;
  return fmt::format("With {} fixed a step would take {}.",
                     ends_with_other ? "what costs time"
                     : fixes == 1    ? "that"
                     : fixes == 2    ? "both"
                                     : fmt::format("all {}", fixes),
                     format_time(*program.replay.ideal_step));
}

std::string command_of(const RankGroup& ranks) {
  if (ranks.empty()) return "";
  const ProcessInfo& process = ranks[0]->process;
  return process.command.empty() ? process.program : command_text(process.command);
}

}  // namespace gpu_profile
