#include "core/analysis/hangs/hang_stacks.hpp"

#include <set>

#include "core/analysis/host/lines/activity.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Each stack gets a sentence, and people read only a few.
constexpr size_t most_stacks_of_culprits = 3;

// The stretch that has the most of the hang, which must be half of either.
const LastStacks::Stretch* stretch_in_hang(const RankSummary& rank, const Hang& hang) {
  const LastStacks::Stretch* best = nullptr;
  Time longest{0};
  for (const LastStacks::Stretch& stretch : rank.get<LastStacks>().stretches) {
    const Time shared = stretch.span.within({hang.end - hang.length, hang.end}).length();
    const bool lasts_to_end = stretch.span.end > hang.end - spread_of_endings;
    if (shared > longest && (lasts_to_end || 2 * shared >= hang.length))
      std::tie(best, longest) = std::pair(&stretch, shared);
  }
  return best;
}

// In the order of their first ranks.
std::vector<HungRanks> merged_by_standing(const RankGroup& ranks, const Hang& hang,
                                          const StandingBook& book) {
  std::vector<HungRanks> groups;
  std::map<uint64_t, size_t> places;
  for (const RankSummary* rank : ranks) {
    const LastStacks::Stretch* stretch = stretch_in_hang(*rank, hang);
    if (stretch == nullptr || !book.entries.contains(stretch->standing)) continue;
    const Standing& standing = book.entries.at(stretch->standing).standing;
    const auto [place, is_new] = places.try_emplace(stretch->standing, groups.size());
    if (is_new)
      groups.push_back({{}, standing, stretch->object, where_in(standing.stack, rank->process.user_code)});
    HungRanks& group = groups[place->second];
    group.ranks.push_back(rank->identity.rank);
    if (group.object != stretch->object) group.object.clear();
  }
  for (HungRanks& group : groups) std::sort(group.ranks.begin(), group.ranks.end());
  return groups;
}

std::string reason_of_hang(const Standing& standing) {
  using State = recording::ThreadState;
  if (standing.waits) return "synchronisation";
  if (const Activity activity = kind_of(standing.stack).activity; activity != Activity::code)
    return std::string(reason_of(activity));
  switch (standing.state) {
    case State::running: return standing.stack.empty() ? "" : "code";
    case State::io: return "io";
    case State::lock: return "lock";
    case State::sleep: return "sleep";
    case State::gil: return "gil";
    case State::child: return "subprocess";
    default: return "";
  }
}

std::string sentence_of_stack(const HungRanks& group, const UserCode& user_code, bool is_culprit) {
  const bool is_one = group.ranks.size() == 1;
  const std::string who = " " + capitalised(name_ranks(group.ranks));
  const std::string place = standing_place(group.standing.stack, user_code);
  if (!is_culprit) return who + (is_one ? " waits " : " wait ") + place + ".";
  const std::string state = standing_state(group.standing, group.object);
  const bool loops = group.standing.moves && !group.standing.waits;
  return who + (is_one ? " is " : " are ") + (place.empty() ? "" : place + ", ") +
         (loops && group.standing.state != recording::ThreadState::running ? "mostly " : "") + state +
         (loops ? " at changing lines." : ".");
}

}  // namespace

std::string add_hang_stacks(const Hang& hang, const StandingBook& book, Finding& finding) {
  RankGroup waiting = hang.stall.waiting();
  if (waiting.empty() && hang.culprits.empty()) return "";
  const UserCode& user_code = (waiting.empty() ? hang.culprits : waiting)[0]->process.user_code;
  const std::set<const RankSummary*> is_culprit(hang.culprits.begin(), hang.culprits.end());
  std::erase_if(waiting, [&](const RankSummary* rank) { return is_culprit.contains(rank); });

  // Where all ranks are named, most of them wait for the few that do something else.
  std::vector<HungRanks> culprits = merged_by_standing(hang.culprits, hang, book);
  std::stable_sort(culprits.begin(), culprits.end(), [](const HungRanks& a, const HungRanks& b) {
    return std::pair(a.standing.waits, a.ranks.size()) < std::pair(b.standing.waits, b.ranks.size());
  });
  const size_t left_out = culprits.size() - std::min(culprits.size(), most_stacks_of_culprits);
  culprits.resize(culprits.size() - left_out);
  std::string text;
  for (const HungRanks& group : culprits) text += sentence_of_stack(group, user_code, true);
  if (left_out > 0) text += " Others are elsewhere.";
  finding.stacks = culprits;

  std::vector<HungRanks> others = merged_by_standing(waiting, hang, book);
  std::erase_if(others, [](const HungRanks& group) { return !group.where; });
  if (!others.empty()) {
    finding.stacks.push_back(
        *std::max_element(others.begin(), others.end(),
                          [](const auto& a, const auto& b) { return a.ranks.size() < b.ranks.size(); }));
    text += sentence_of_stack(finding.stacks.back(), user_code, false);
  }
  // A rank that only waits is the place to look at only if nobody is to blame.
  if (!finding.stacks.empty() && (!culprits.empty() || hang.culprits.empty())) {
    finding.where = finding.stacks[0].where;
    finding.reason = reason_of_hang(finding.stacks[0].standing);
  }
  return text;
}

}  // namespace gpu_profile
