#include "core/import/wall_clocks.hpp"

#include <deque>

#include "core/base/clock.hpp"
#include "core/base/statistics.hpp"

namespace gpu_profile::importing {
namespace {

// Clocks that NTP keeps are closer than this, and the analysis does not rely on more.
constexpr int64_t allowed_offset_ns = Time(10ms).count();
// A few kernels may have been timed wrongly.
constexpr double least_share_that_meets = 0.9;

// What to add to the times of `own`. It is 0 unless most of its meetings miss those of `placed` as they are,
// and nearly all meet when they are moved by more than `least`.
int64_t shift_to_meet(const Meetings& own, const Meetings& placed, int64_t least) {
  std::vector<std::pair<Span, Span>> pairs;
  std::vector<int64_t> between_ends;
  for (const auto& [key, span] : own) {
    const auto other = placed.find(key);
    if (other == placed.end()) continue;
    pairs.emplace_back(span, other->second);
    between_ends.push_back(other->second.end - span.end);
  }
  if (pairs.empty()) return 0;
  const auto share_that_meets = [&](int64_t shift) {
    const auto meets = [&](const std::pair<Span, Span>& pair) {
      return std::max(pair.first.start + shift, pair.second.start) <=
             std::min(pair.first.end + shift, pair.second.end) + allowed_offset_ns;
    };
    return static_cast<double>(std::ranges::count_if(pairs, meets)) / static_cast<double>(pairs.size());
  };
  const int64_t shift = median(std::move(between_ends));
  const bool is_plain = std::abs(shift) > least && share_that_meets(0) < 0.5 &&
                        share_that_meets(shift) >= least_share_that_meets;
  return is_plain ? shift : 0;
}

// Places the hosts of a replica one by one, each against the meetings of those before it.
class HostAligner {
 public:
  void align(std::vector<TracedHost>& hosts) {
    for (TracedHost& host : hosts) {
      for (const auto& [key, span] : host.meetings.collectives) attending_[key].push_back(&host);
    }
    for (TracedHost& host : hosts) {
      if (host.shift) continue;
      // It shares no collective with those. Ranks that do not meet may be up to a step apart.
      place(host, shift_to_meet(host.meetings.steps, placed_.steps, host.step_ns));
      for (; !linked_.empty(); linked_.pop_front()) {
        TracedHost& next = *linked_.front();
        if (!next.shift) place(next, shift_to_meet(next.meetings.collectives, placed_.collectives, 0));
      }
    }
  }

 private:
  void place(TracedHost& host, int64_t shift) {
    host.shift = shift;
    for (const auto& [key, span] : host.meetings.steps)
      placed_.steps.try_emplace(key, Span{span.start + shift, span.end + shift});
    for (const auto& [key, span] : host.meetings.collectives) {
      if (placed_.collectives.try_emplace(key, Span{span.start + shift, span.end + shift}).second)
        linked_.insert(linked_.end(), attending_[key].begin(), attending_[key].end());
    }
  }

  std::map<uint64_t, std::vector<TracedHost*>> attending_;  // by collective
  TraceMeetings placed_;
  std::deque<TracedHost*> linked_;  // they share a collective with a host that is placed
};

}  // namespace

void TracedHost::add(const TraceMeetings& of_trace, int64_t base_ns, int64_t step_of_trace_ns) {
  for (const auto kind : {&TraceMeetings::collectives, &TraceMeetings::steps}) {
    for (const auto& [key, span] : of_trace.*kind)
      (meetings.*kind)[key].widen({span.start + base_ns, span.end + base_ns});
  }
  step_ns = std::max(step_ns, step_of_trace_ns);
}

void align_wall_clocks(std::vector<TracedHost>& hosts) {
  HostAligner().align(hosts);
}

}  // namespace gpu_profile::importing
