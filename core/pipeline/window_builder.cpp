#include "core/pipeline/window_builder.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/load/native_names.hpp"
#include "core/model/wording.hpp"
#include "core/pipeline/held_reports.hpp"
#include "core/pipeline/limited_exchange.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

// The limit sees neither the agent's other threads nor the C libraries at once, so it is lower by this much.
constexpr uint64_t unseen_memory = 4'000'000;

// Each of these takes about 10 MB.
constexpr AnalysisBudget budget_beside_job{.events_in_hand = 100'000,
                                           .kept_events = 100'000,
                                           .stretch_of_kernels = 1U << 16,
                                           .replayed_work = 20'000,
                                           .arrivals_in_round = 50'000,
                                           .page_events = 60'000};

std::optional<Window> window_numbered(const JobAnalyser& analyser, uint32_t index) {
  const std::vector<Window>& windows = analyser.roster().windows;
  const auto found = std::ranges::lower_bound(windows, index, {}, &Window::index);
  return found != windows.end() && found->index == index ? std::optional(*found) : std::nullopt;
}

}  // namespace

bool WindowBuilder::build_within_bound(const Input& input, uint32_t index, const AnalysisBudget& budget,
                                       std::optional<BuiltReports>& built) {
  HeldReports held;
  forget_native_modules();
  const bool fits = [&] {
    MemoryLimit limit(memory_ - std::min(memory_, unseen_memory));
    LimitedExchange exchange(input.exchange, limit);
    return exchange.attempt([&] {
      JobAnalyser analyser(descriptions_.open(input.recordings, input.notes), exchange, budget);
      const std::optional<Window> window = window_numbered(analyser, index);
      if (!window) return;
      descriptions_.forget_before(*window, analyser.own_recordings());
      built = build_reports(folder_, analyser, exchange, {index, index});
      forget_native_modules();
    });
  }();
  if (!fits) {
    forget_native_modules();
    put_off_.insert(index);
    built.reset();
    return false;
  }
  const std::string error = first_error(input.exchange, held.release());
  if (built && built->write_error.empty()) built->write_error = error;
  return true;
}

std::string WindowBuilder::put_off_text(uint32_t index) const {
  return fmt::format(
      "more than {1} MB of the job's memory, so it is built when the job has ended, or now by "
      "'gpu-profile report --window {0} {2}' outside the job",
      index, memory_ / 1'000'000, printable(shown_folder_));
}

std::string WindowBuilder::build_closed(const Input& input, uint32_t last) {
  AnalysisBudget without_replay = budget_beside_job;
  without_replay.replayed_work = 0;
  std::string text;
  while (seen_ < last) {
    const uint32_t index = ++seen_;
    std::optional<BuiltReports> built;
    // In steps of many kernels it is the replay that does not fit, and the findings do not need that.
    const bool is_whole = build_within_bound(input, index, budget_beside_job, built);
    if (!is_whole && !build_within_bound(input, index, without_replay, built)) {
      text += fmt::format("gpu-profile: window {} has closed, but its report would take {}\n", index,
                          put_off_text(index));
    } else if (built && !built->summary.ranks.empty()) {
      text += fmt::format("gpu-profile: window {} has closed, and the job runs on\n{}", index,
                          closing_message(*built, shown_folder_));
      if (!is_whole)
        text += "  This report has costs, but no savings. One with savings would take " +
                put_off_text(index) + ".\n";
    }
  }
  return input.exchange.is_root() ? text : "";
}

std::optional<BuiltReports> WindowBuilder::build_last(const Input& input, Deadline deadline) {
  const Deadline half_time(deadline.left() / 2);
  Exchange& exchange = input.exchange;
  JobAnalyser analyser(descriptions_.open_in_full(input.recordings, input.notes), exchange);
  std::vector<int> left;
  for (bool has_time = true; const uint32_t index : put_off_) {
    const std::optional<Window> window = window_numbered(analyser, index);
    // The build below makes the last.
    if (!window || window == analyser.latest_window()) continue;
    has_time = has_time && !exchange.broadcast(half_time.passed() ? "" : "1").empty();
    if (has_time) {
      build_earlier_window(folder_, analyser, exchange, *window);
    } else {
      left.push_back(static_cast<int>(index));
    }
  }
  std::optional<BuiltReports> built = build_reports(folder_, analyser, exchange, {seen_ + 1, UINT32_MAX});
  if (built && !left.empty()) {
    built->summary.problems.push_back(
        {"reports-put-off",
         {},
         {},
         fmt::format(
             "There was no time left for the report of window {}. 'gpu-profile report {}' builds them all.",
             format_ranges(left), shown_folder_)});
  }
  return built;
}

}  // namespace gpu_profile
