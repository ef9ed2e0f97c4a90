#include "core/analysis/host/remedies.hpp"

namespace gpu_profile {
namespace {

// Other findings that have less than the rest of a delay have only taken its noise.
constexpr Percent whole_of_delay{90};

// Whether the advice for that reason ends it wherever it is.
bool is_of_any_line(std::string_view reason) {
  constexpr std::array activities{Activity::loading,   Activity::collecting, Activity::awaiting_gil,
                                  Activity::compiling, Activity::saving,     Activity::awaiting_cpu,
                                  Activity::allocating};
  return std::any_of(activities.begin(), activities.end(),
                     [&](Activity one) { return reason_of(one) == reason; });
}

}  // namespace

std::string_view reason_of_delay(const HostDelay& delay) {
  return delay.kind == HostDelay::Kind::allocating ? reason_of(Activity::allocating)
                                                   : main_reason(delay.lines).first;
}

Remedy remedy_of(const HostDelay& delay, Rank rank, Time cost, const StepGrid& grid) {
  using enum Remedy::Kind;
  // In the order of HostDelay::Kind.
  constexpr std::array kinds{drop_host_time, drop_host_time, drop_launch_time, drop_copy_waits,
                             drop_tracing,   pin_memory,     drop_call_waits,  drop_host_time};
  const Time each = divided(delay.tally.total, grid.steady_steps - grid.slow_steps);
  const Time own = std::min(divided(cost, grid.steady_steps), each);
  Remedy remedy{.kind = kinds.at(static_cast<size_t>(delay.kind)),
                .ranks = {rank},
                .factor = reaches(own, whole_of_delay, each) ? 1 : ratio(own, each),
                .idle_per_step = own};
  if (delay.kind == HostDelay::Kind::idle_gap || delay.kind == HostDelay::Kind::allocating)
    remedy.reason = reason_of_delay(delay);
  if (delay.kind == HostDelay::Kind::idle_gap &&
      (delay.lines.empty() || !strikes_anywhere(delay.lines[0].activity)))
    remedy.range = delay.range;
  // Any program runs code, and may sleep or wait, at other lines too.
  if (!is_of_any_line(remedy.reason)) {
    for (const LineTime& line : lines_with(delay.lines, remedy.reason)) remedy.lines.push_back(line.own_key);
  }
  // Nothing says which of the other ranges they are in, so only their time is taken.
  if (delay.kind == HostDelay::Kind::scattered_gaps) remedy.factor = 0;
  return remedy;
}

}  // namespace gpu_profile
