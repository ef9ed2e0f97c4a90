#include "core/report/live_text.hpp"

#include <fmt/core.h>

#include "core/base/statistics.hpp"
#include "core/model/wording.hpp"
#include "core/report/stack_views.hpp"
#include "core/report/text_grid.hpp"
#include "core/report/watch_json.hpp"

namespace gpu_profile {
namespace {

// Steps vary by this much by chance.
constexpr double least_trend_shown = 0.03;
// A job that has made no progress for less than this is between two launches, as far as its pulses tell.
constexpr Time least_pause_shown = 2s;
constexpr size_t most_ended_alerts_shown = 3;

std::string run_state_text(const RunWatch& watch) {
  const Time pause = watch.until - watch.progressed.value_or(watch.until);
  const std::string for_long = "no progress for " + format_long_time(pause);
  switch (watch.state) {
    case RunState::starting: return watch.progressed ? "starting up, with " + for_long : "starting up";
    case RunState::idle: return "idle, with " + for_long;
    case RunState::paused: return "busy on the host, with " + for_long + " on the GPU";
    case RunState::hung: return "hung";
    case RunState::unknown: return "unknown, since there is no sign of progress to go by";
    case RunState::ended: return "ended";
    case RunState::running: break;
  }
  return pause < least_pause_shown ? "running" : "running, with " + for_long;
}

std::string step_rate_text(const RunWatch& watch) {
  if (watch.sign == StepSign::none) return "none seen";
  std::string text = format_count(watch.steps) + " so far";
  if (!watch.step_length) return text;
  const Time step = *watch.step_length;
  text += fmt::format("; the latest take {}", format_time(step));
  if (step < 1s) text += fmt::format(", {:.{}f} a second", ratio(1s, step), step < 10ms ? 0 : 1);
  if (!watch.usual_length) return text;
  const Time usual = *watch.usual_length, change = std::chrono::abs(step - usual);
  if (change < scaled(usual, least_trend_shown)) return text + ", as usual";
  return fmt::format("{}, {} {} than the usual {}", text, format_share(change, usual),
                     step > usual ? "longer" : "shorter", format_time(usual));
}

std::string fullest_gpu_text(const RunWatch& watch) {
  const auto [rank, gpu] = fullest_gpu(watch);
  if (rank == nullptr) return "";
  std::vector<std::string> parts;
  const auto bytes = [](std::optional<uint64_t> count) {
    return format_bytes(static_cast<double>(count.value_or(0)));
  };
  if (gpu != nullptr)
    parts.push_back(fmt::format("{} of {} in use", bytes(gpu->used_bytes), bytes(gpu->total_bytes)));
  if (rank->allocator)
    parts.push_back("at most " + bytes(rank->allocator->highest) + " in PyTorch's tensors");
  if (parts.empty()) return "";
  const std::string who = rank->rank ? name_ranks({*rank->rank}) + ", " : "";
  return join(parts, ", ") +
         (watch.ranks.size() > 1 ? fmt::format(" on the fullest GPU ({}{})", who, rank->host) : "");
}

}  // namespace

std::string alert_log_text(const Alert& alert) {
  if (alert.ended) {
    return printable(fmt::format("gpu-profile: end of alert at {}: {}: {}", format_long_time(*alert.ended),
                                 name_of(alert.kind), alert.end_text)) +
           "\n";
  }
  std::string text = printable(fmt::format("gpu-profile: alert at {}: {}: {}", format_long_time(alert.at),
                                           name_of(alert.kind), alert.text)) +
                     "\n";
  for (const auto& [ranks, stack] : alert.stacks) {
    text += "  " + (ranks.empty() ? "stack" : name_ranks(ranks)) + ":\n" +
            stack_lines(stack, alert.where ? std::optional(alert.where->frame) : std::nullopt, 4);
  }
  return text;
}

std::string run_status_text(const RunWatch& watch) {
  std::string text =
      paragraph("  state:  ", run_state_text(watch)) + paragraph("  steps:  ", step_rate_text(watch));
  if (const std::string memory = fullest_gpu_text(watch); !memory.empty())
    text += paragraph("  memory: ", memory);
  if (watch.alerts.empty()) return text + "  alerts: none\n";
  auto ended_left = static_cast<size_t>(
      std::ranges::count_if(watch.alerts, [](const Alert& one) { return one.ended.has_value(); }));
  if (ended_left > most_ended_alerts_shown)
    text += paragraph("  alerts: ",
                      format_count(ended_left - most_ended_alerts_shown) + " earlier, which have ended");
  for (const Alert& alert : watch.alerts) {
    if (alert.ended && ended_left-- > most_ended_alerts_shown) continue;
    text +=
        paragraph("  alert:  ",
                  fmt::format("{} at {}{}: {}", name_of(alert.kind), format_long_time(alert.at),
                              alert.ended ? ", ended at " + format_long_time(*alert.ended) : "", alert.text));
  }
  return text;
}

}  // namespace gpu_profile
