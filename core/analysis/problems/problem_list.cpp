#include "core/analysis/problems/problem_list.hpp"

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

template <class Item, class Less>
void sort_unique(std::vector<Item>& items, Less less) {
  std::sort(items.begin(), items.end(), less);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace

void ProblemList::add(const Problem& problem) {
  const auto same = std::find_if(problems_.begin(), problems_.end(), [&](const Problem& known) {
    return known.kind == problem.kind && known.text == problem.text;
  });
  if (same == problems_.end()) return problems_.push_back(problem);
  same->hosts.insert(same->hosts.end(), problem.hosts.begin(), problem.hosts.end());
  same->ranks.insert(same->ranks.end(), problem.ranks.begin(), problem.ranks.end());
}

void ProblemList::add_for(const char* kind, const std::vector<RankSummary>& ranks,
                          const std::function<bool(const RankSummary&)>& affected, const std::string& text) {
  for (const RankSummary& rank : ranks) {
    if (affected(rank)) add({kind, {rank.process.host}, {rank.identity.rank}, text});
  }
}

std::vector<Problem> ProblemList::worded() const {
  std::vector<Problem> problems = problems_;
  for (Problem& problem : problems) {
    sort_unique(problem.hosts, natural_less);
    sort_unique(problem.ranks, std::less<>());
    std::string who = problem.ranks.empty() ? "" : name_ranks(problem.ranks);
    if (!problem.hosts.empty()) who += (who.empty() ? "on " : " on ") + name_hosts(problem.hosts);
    if (!who.empty()) problem.text = capitalised(who) + ": " + problem.text;
  }
  return problems;
}

}  // namespace gpu_profile
