#include "core/analysis/host/causes.hpp"

namespace gpu_profile {
namespace {

// The rest is what goes with it, as some code goes with reading a file.
constexpr Percent nearly_all_of_gaps{75};

bool is_of_gaps(const HostDelay& delay) {
  return delay.kind == HostDelay::Kind::idle_gap || delay.kind == HostDelay::Kind::launch_bound;
}

void move_reason(std::string_view reason, HostDelay& from, HostDelay& to) {
  Lines moved = lines_with(from.lines, reason);
  std::erase_if(from.lines, [&](const LineTime& line) { return reason_of(line.activity) == reason; });
  const Time time = std::min(time_of(moved), from.tally.total);
  Tally part = from.tally.part(ratio(time, from.tally.total));
  from.tally = from.tally.part(1 - ratio(time, from.tally.total));
  part.longest = Time(0);
  for (const LineTime& line : moved) part.longest = std::max(part.longest, line.longest_gap);
  to.tally += part;
  moved.insert(moved.end(), to.lines.begin(), to.lines.end());
  to.lines = merged(std::move(moved));
}

// Those that the delay has, other than running code.
std::map<std::string_view, bool> reasons_in(const HostDelay& delay) {
  std::map<std::string_view, bool> is_anywhere;
  for (const LineTime& line : delay.lines)
    is_anywhere[reason_of(line.activity)] = strikes_anywhere(line.activity);
  is_anywhere.erase(reason_of(Activity::code));
  return is_anywhere;
}

bool is_worth_a_finding(const Lines& lines, Time least) {
  return time_of(lines) >= least && samples_of(lines) >= least_samples;
}

// A cause that strikes anywhere is one, in whichever ranges and gaps it is.
void gather_roaming_causes(std::vector<HostDelay>& delays, Time least) {
  std::map<std::string_view, Lines> all;
  for (const HostDelay& delay : delays) {
    for (const LineTime& line : delay.lines) {
      if (is_of_gaps(delay) && strikes_anywhere(line.activity)) all[reason_of(line.activity)].push_back(line);
    }
  }
  for (const auto& [reason, lines] : all) {
    if (!is_worth_a_finding(lines, least)) continue;
    HostDelay cause;
    for (HostDelay& delay : delays) {
      if (!is_of_gaps(delay)) continue;
      if (reaches(time_of(lines_with(delay.lines, reason)), nearly_all_of_gaps, time_of(lines)))
        cause.range = delay.range;
      move_reason(reason, delay, cause);
    }
    delays.push_back(std::move(cause));
  }
}

}  // namespace

void separate_causes(std::vector<HostDelay>& delays, Time least) {
  gather_roaming_causes(delays, least);
  // Long gaps come first, so that a cause's short gaps can join its long ones.
  for (const HostDelay::Kind kind : {HostDelay::Kind::idle_gap, HostDelay::Kind::launch_bound}) {
    for (size_t index = 0, end = delays.size(); index < end; ++index) {
      if (delays[index].kind != kind) continue;
      for (const auto& [reason, is_anywhere] : reasons_in(delays[index])) {
        const Lines lines = lines_with(delays[index].lines, reason);
        const auto joined =
            std::find_if(delays.begin(), delays.end(), [reason = reason](const HostDelay& other) {
              return other.kind == HostDelay::Kind::idle_gap && main_reason(other.lines).first == reason;
            });
        if (kind == HostDelay::Kind::launch_bound && joined != delays.end()) {
          move_reason(reason, delays[index], *joined);
        } else if (is_worth_a_finding(lines, least) &&
                   (kind == HostDelay::Kind::launch_bound ||
                    !reaches(time_of(lines), nearly_all_of_gaps, delays[index].tally.total))) {
          delays.push_back({.range = delays[index].range});
          move_reason(reason, delays[index], delays.back());
        }
      }
    }
  }
}

}  // namespace gpu_profile
