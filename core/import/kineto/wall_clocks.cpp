#include "core/import/kineto/wall_clocks.hpp"

#include <deque>

#include "core/base/statistics.hpp"

namespace gpu_profile::kineto {
namespace {

// Clocks that NTP keeps are closer than this, and the analysis does not rely on more.
constexpr int64_t allowed_offset_ns = Time(10ms).count();
// A few kernels may have been timed wrongly.
constexpr double least_share_that_meets = 0.9;

struct TracedHost {
  std::vector<TracedRank*> ranks;
  TraceMeetings meetings;  // on its wall clock
  int64_t step_ns = 0;
  bool is_placed = false;

  void add(TracedRank& rank) {
    ranks.push_back(&rank);
    for (const Trace& trace : rank.traces) {
      const int64_t base = trace.header.base_ns;
      for (const auto kind : {&TraceMeetings::collectives, &TraceMeetings::steps}) {
        for (const auto& [key, span] : trace.meetings.*kind)
          (meetings.*kind)[key].widen({span.start + base, span.end + base});
      }
      const auto steps = static_cast<int64_t>(std::max<size_t>(trace.steps.size(), 1));
      step_ns = std::max(step_ns, (trace.end_ns - trace.start_ns) / steps);
    }
  }
};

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
      if (host.is_placed) continue;
      // It shares no collective with those. Ranks that do not meet may be up to a step apart.
      place(host, shift_to_meet(host.meetings.steps, placed_.steps, host.step_ns));
      for (; !linked_.empty(); linked_.pop_front()) {
        TracedHost& next = *linked_.front();
        if (!next.is_placed) place(next, shift_to_meet(next.meetings.collectives, placed_.collectives, 0));
      }
    }
  }

 private:
  void place(TracedHost& host, int64_t shift) {
    host.is_placed = true;
    for (const auto& [key, span] : host.meetings.steps)
      placed_.steps.try_emplace(key, Span{span.start + shift, span.end + shift});
    for (const auto& [key, span] : host.meetings.collectives) {
      if (placed_.collectives.try_emplace(key, Span{span.start + shift, span.end + shift}).second)
        linked_.insert(linked_.end(), attending_[key].begin(), attending_[key].end());
    }
    for (TracedRank* rank : host.ranks) {
      rank->clock_shift = Time(shift);
      for (Trace& trace : rank->traces) {
        for (int64_t* time : {&trace.header.base_ns, &trace.start_ns, &trace.end_ns}) *time += shift;
      }
    }
  }

  std::map<uint64_t, std::vector<TracedHost*>> attending_;  // by collective
  TraceMeetings placed_;
  std::deque<TracedHost*> linked_;  // they share a collective with a host that is placed
};

}  // namespace

void align_wall_clocks(std::vector<TracedRank>& ranks) {
  std::map<int, std::vector<TracedHost>> replicas;
  std::map<std::pair<int, std::string>, size_t> places;
  for (TracedRank& rank : ranks) {
    std::vector<TracedHost>& hosts = replicas[rank.replica];
    const auto [place, is_new] = places.try_emplace({rank.replica, rank.host}, hosts.size());
    if (is_new) hosts.emplace_back();
    hosts[place->second].add(rank);
  }
  for (auto& [replica, hosts] : replicas) HostAligner().align(hosts);
}

}  // namespace gpu_profile::kineto
