#include "core/watch/culprit.hpp"

#include "core/model/samples.hpp"
#include "core/model/standing.hpp"
#include "core/watch/line_times.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_kinds_of_stall = 32, most_ranks_of_stalls = 16;
// A process tells of a stall five steps later, and that news takes up to two periods to come. The ranks of
// one job take those steps together.
constexpr int periods_to_hear_of_stall = 4;

bool has_only_waited(const LossOfProcess& loss) {
  return 2 * loss.waited > loss.lost || (loss.line.key != 0 && loss.line.weight == TimeAtLine::Weight::waits);
}

}  // namespace

Culprit find_culprit(const std::vector<LossOfProcess>& losses) {
  std::map<LineKey, size_t> at_line;
  for (const LossOfProcess& loss : losses) ++at_line[loss.line.key];
  const auto blame = [&](const LossOfProcess& loss) {
    return std::tuple(!has_only_waited(loss), loss.line.key != 0, loss.line.weight,
                      losses.size() - at_line[loss.line.key]);
  };
  Culprit culprit{std::ranges::max(losses, {}, blame), {}};
  const LineKey key = culprit.loss.line.key;
  // A rank whose queue of launches is full waits unseen, at a line of the framework's.
  const bool is_in_doubt = culprit.loss.line.weight == TimeAtLine::Weight::in_framework &&
                           std::ranges::any_of(losses, [&](const LossOfProcess& other) {
                             return other.line.key != key && !has_only_waited(other);
                           });
  if (is_in_doubt) culprit.loss.line = {};
  if (is_in_doubt || has_only_waited(culprit.loss)) return culprit;
  size_t elsewhere = 0;
  for (const LossOfProcess& loss : losses) {
    if (has_only_waited(loss) || (loss.line.key != key && loss.line.key != 0)) {
      ++elsewhere;
    } else if (loss.line.key == key) {
      culprit.alike.insert(loss.id);
    }
  }
  if (elsewhere == 0) culprit.alike.clear();
  return culprit;
}

std::string line_text(const PulsedStack& stack, const TimeAtLine& line, const UserCode& user_code) {
  using recording::ThreadState;
  std::string place = standing_place(python_frames(stack), user_code);
  if (place.empty() || line.weight == TimeAtLine::Weight::waits) return place;
  if (line.collects_garbage) return place + ", collecting garbage";
  const bool is_plain = line.state == ThreadState::running || line.state == ThreadState::unknown;
  return is_plain ? place : place + ", " + state_text(line.state);
}

void StallLedger::add(WatchedId id, const SeenStall& stall, Time now) {
  auto same = std::ranges::find_if(open_, [&](const Open& open) {
    return 2 * open.span.within(stall.span).length() >= std::min(open.span.length(), stall.span.length());
  });
  if (same == open_.end()) same = open_.insert(open_.end(), {stall.span, now});
  same->seen.emplace_back(id, stall);
}

void StallLedger::settle(const Members& members, Time now) {
  const auto is_heard = [&](const Open& open) {
    return now - open.heard >= periods_to_hear_of_stall * members.period();
  };
  for (const Open& open : open_) {
    if (is_heard(open)) take_in(open, members);
  }
  std::erase_if(open_, is_heard);
}

void StallLedger::take_in(const Open& open, const Members& members) {
  std::vector<LossOfProcess> losses;
  bool has_gpu_work = false;
  for (const auto& [id, stall] : open.seen) {
    losses.push_back({id, stall.lost, stall.waited, stall.line});
    has_gpu_work |= stall.has_gpu_work;
  }
  const Culprit culprit = find_culprit(losses);
  const SeenStall& stall =
      std::ranges::find(open.seen, culprit.loss.id, &std::pair<WatchedId, SeenStall>::first)->second;
  const TimeAtLine& line = culprit.loss.line;
  WatchedStalls& sum = sums_[{line.key, has_gpu_work}];
  if (sum.count++ == 0) std::tie(sum.first_step, sum.first_at) = std::tie(stall.step, stall.span.start);
  if (sum.stack == PulsedStack()) sum.stack = members.stack_of(line.key);
  std::tie(sum.last_step, sum.last_at) = std::tie(stall.step, stall.span.start);
  sum.state = line.state;
  sum.collects_garbage = line.collects_garbage;
  sum.has_gpu_work = has_gpu_work;
  sum.waits_for_gpu = has_only_waited(culprit.loss);
  sum.lost += stall.lost;
  sum.longest = std::max(sum.longest, stall.lost);
  for (const Rank rank : members.ranks_of(culprit.alike)) {
    if (sum.ranks.size() < most_ranks_of_stalls && std::ranges::find(sum.ranks, rank) == sum.ranks.end())
      sum.ranks.insert(std::ranges::upper_bound(sum.ranks, rank), rank);
  }
  if (sums_.size() <= most_kinds_of_stall) return;
  // The cheapest goes to those that have no line, so that no time is missing.
  auto cheapest = sums_.end();
  for (auto one = sums_.begin(); one != sums_.end(); ++one) {
    if (one->first.first != 0 && (cheapest == sums_.end() || one->second.lost < cheapest->second.lost))
      cheapest = one;
  }
  const WatchedStalls gone = std::move(sums_.extract(cheapest).mapped());
  WatchedStalls& rest = sums_[{0, gone.has_gpu_work}];
  if (rest.count == 0 || gone.first_at < rest.first_at)
    std::tie(rest.first_step, rest.first_at) = std::tie(gone.first_step, gone.first_at);
  if (gone.last_at > rest.last_at)
    std::tie(rest.last_step, rest.last_at) = std::tie(gone.last_step, gone.last_at);
  rest.has_gpu_work = gone.has_gpu_work;
  rest.count += gone.count;
  rest.lost += gone.lost;
  rest.longest = std::max(rest.longest, gone.longest);
}

std::vector<WatchedStalls> StallLedger::stalls() const {
  std::vector<WatchedStalls> all;
  for (const auto& [key, sum] : sums_) all.push_back(sum);
  std::ranges::sort(all, std::greater(), &WatchedStalls::lost);
  return all;
}

}  // namespace gpu_profile
