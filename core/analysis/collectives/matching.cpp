#include "core/analysis/collectives/matching.hpp"

#include <span>

namespace gpu_profile {
namespace {

// `parts` are sorted by start.
void match_parts(std::span<const RankArrival> parts, Time clock_error, std::vector<Match>& matches) {
  Time shortest = never;
  Time longest{0};
  bool comparable = true;
  for (const RankArrival& part : parts) {
    if (part.finished) shortest = std::min(shortest, part.span.length());
    longest = std::max(longest, part.span.length());
    comparable &= part.pairing != Pairing::by_duration;
  }
  Time earlier_end = -never;
  for (auto part = parts.begin(); part != parts.end();
       earlier_end = std::max(earlier_end, (part++)->span.end)) {
    const auto say = [&](Time last) {
      matches.push_back({part->process, part->collective, last,
                         comparable ? part->span.start - parts[0].span.start : longest - part->span.length(),
                         part->key, comparable ? std::max(last, parts.back().span.start) : last});
    };
    if (!part->finished && static_cast<int>(parts.size()) < part->expected) {
      say(part->span.end);
    } else if (parts.size() == 1) {
      continue;
    } else if (!comparable) {
      say(part->span.end - std::min(shortest, part->span.length()));
    } else {
      // A sender or a root may be done before a receiver comes, and has then not waited for it.
      const auto last =
          std::upper_bound(part + 1, parts.end(), part->span.end + clock_error,
                           [](Time end, const RankArrival& other) { return end < other.span.start; }) -
          1;
      if (part->pairing == Pairing::by_number || last != part ||
          earlier_end + clock_error >= part->span.start)
        say(last->span.start);
    }
  }
}

}  // namespace

std::vector<Match> match_arrivals(std::vector<RankArrival> arrivals, Time clock_error) {
  std::sort(arrivals.begin(), arrivals.end(), [](const RankArrival& a, const RankArrival& b) {
    return std::pair(a.key, a.span.start) < std::pair(b.key, b.span.start);
  });
  std::vector<Match> matches;
  matches.reserve(arrivals.size());
  for (auto first = arrivals.begin(); first != arrivals.end();) {
    const auto end = std::find_if(first, arrivals.end(),
                                  [&](const RankArrival& other) { return other.key != first->key; });
    match_parts({first, end}, clock_error, matches);
    first = end;
  }
  return matches;
}

}  // namespace gpu_profile
