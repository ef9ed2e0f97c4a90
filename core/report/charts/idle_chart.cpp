#include <set>

#include "core/analysis/host/idle_tree.hpp"
#include "core/base/text.hpp"
#include "core/report/charts/charts.hpp"

namespace gpu_profile {
namespace {

// Trees are made coarser until they have no more places than the first. Of a job whose ranks have more leaves
// than the second, the page has only some ranks' own trees.
constexpr size_t most_page_places = 3000, most_page_leaves = 12'000;
constexpr size_t finest_page_parts = 2048, coarsest_page_parts = 4;
constexpr size_t most_named_ranks = 16;  // of each finding
constexpr size_t longest_place_name = 200;

// Numbers the places that some trees use, each after its parent. The root is 0.
class PlaceList {
 public:
  explicit PlaceList(const IdleTree& tree) : tree_(tree) {}

  // Pairs of a place and its time, in one list.
  Json leaves(const IdleTimes& times, size_t parts) {
    Json flat = Json::array();
    for (const auto& [key, time] : tree_.pruned(times, parts))
      flat.insert(flat.end(), {number_of(key), time.count()});
    return flat;
  }
  [[nodiscard]] size_t size() const { return places_.size(); }
  Json take() && { return {{"files", std::move(files_)}, {"places", std::move(places_)}}; }

 private:
  // A place is its parent, kind, name and file, and for a library's frame what the user would call it.
  size_t number_of(uint64_t key) {
    if (const auto known = numbers_.find(key); known != numbers_.end()) return known->second;
    const auto& [parent, kind, frame] = tree_.places.at(key);
    const size_t above = number_of(parent);
    const auto [file, is_new] = file_numbers_.try_emplace(frame.file, files_.size());
    if (is_new) files_.push_back(frame.file);
    const bool is_telling = kind == IdlePlace::Kind::library_frame && is_telling_call(frame);
    places_.push_back({above, static_cast<int>(kind), abridged(frame_text(frame), longest_place_name),
                       file->second, is_telling ? abridged(call_text(frame), longest_place_name) : ""});
    return numbers_[key] = places_.size();
  }

  const IdleTree& tree_;
  std::map<uint64_t, size_t> numbers_{{IdleTree::root, 0}};
  std::map<std::string, size_t> file_numbers_;
  Json places_ = Json::array(), files_ = Json::array();
};

// The members `files`, `places` and `trees`.
Json trees_json(const IdleTree& tree, const std::vector<const IdleTimes*>& shown) {
  for (size_t parts = finest_page_parts;; parts /= 2) {
    PlaceList places(tree);
    Json trees = Json::array();
    for (const IdleTimes* times : shown) trees.push_back(places.leaves(*times, parts));
    if (places.size() > most_page_places && parts > coarsest_page_parts) continue;
    Json all = std::move(places).take();
    all["trees"] = std::move(trees);
    return all;
  }
}

struct IdleRank {
  size_t stage;
  Time idle;
  size_t row;
  const RankIdle* own;
};

// Those that findings name and, of each stage, an even spread from the most idle to the least.
std::vector<IdleRank> ranks_that_matter(const Summary& summary, const IdleTree& tree) {
  std::map<Rank, size_t> stages;
  for (size_t stage = 0; stage < summary.layout.stages.size(); ++stage) {
    for (const Rank rank : summary.layout.stages[stage]) stages[rank] = stage;
  }
  std::vector<IdleRank> all, kept;
  size_t leaves = 0;
  for (const RankSummary* rank : summary.main_ranks()) {
    const auto own = tree.ranks.find({rank->identity.rank, rank->identity.attempt});
    if (own == tree.ranks.end()) continue;
    all.push_back({stages[rank->identity.rank], rank->steady.idle,
                   static_cast<size_t>(rank - summary.ranks.data()), &own->second});
    leaves += own->second.times.size() + 1;
  }
  std::set<Rank> named;
  for (const Finding& finding : summary.findings) {
    const auto first = std::span(finding.ranks).first(std::min(finding.ranks.size(), most_named_ranks));
    named.insert(first.begin(), first.end());
  }
  std::stable_sort(all.begin(), all.end(), [](const IdleRank& a, const IdleRank& b) {
    return std::tie(a.stage, b.idle) < std::tie(b.stage, a.idle);
  });
  const size_t stride = leaves / most_page_leaves + 1;
  for (size_t place = 0, in_stage = 0; place < all.size(); ++place, ++in_stage) {
    if (place > 0 && all[place].stage != all[place - 1].stage) in_stage = 0;
    if (in_stage % stride == 0 || named.contains(summary.ranks[all[place].row].identity.rank))
      kept.push_back(all[place]);
  }
  return kept;
}

uint64_t place_without_lines(uint64_t key, const IdleTree& from, IdleTree& into) {
  if (key == IdleTree::root) return key;
  IdlePlace place = from.places.at(key);
  place.frame.line = 0;
  return into.place(place_without_lines(place.parent, from, into), place.kind, std::move(place.frame));
}

}  // namespace

Json idle_chart(const Summary& summary) {
  const auto& tree = summary.steady_totals.get<IdleTree>();
  if (tree.sum.empty()) return {};
  std::vector<const IdleTimes*> shown{&tree.sum};
  Json ranks = Json::array();
  for (const IdleRank& rank : ranks_that_matter(summary, tree)) {
    shown.push_back(&rank.own->times);
    ranks.push_back({rank.row, rank.stage, rank.own->samples});
  }
  uint64_t samples = 0;
  for (const auto& [rank, idle] : tree.ranks) samples += idle.samples;
  Json chart{{"rank_count", tree.ranks.size()},
             {"steps", summary.steps ? Json(summary.grid.steady_steps) : Json()},
             {"samples", samples},
             {"has_stacks", tree.has_stacks},
             {"ranks", std::move(ranks)}};
  chart.update(trees_json(tree, shown));
  return chart;
}

Json idle_comparison(const Summary& before, const Summary& after, bool per_step) {
  IdleTree both;
  std::array<IdleTimes, 2> sides;
  Json has_stacks = Json::array();
  for (size_t side = 0; const Summary* summary : {&before, &after}) {
    const auto& tree = summary->steady_totals.get<IdleTree>();
    const size_t divisor = summary->main_ranks().size() * (per_step ? summary->grid.steady_steps : 1);
    for (const auto& [key, time] : tree.sum)
      sides.at(side)[place_without_lines(key, tree, both)] += divided(time, divisor);
    has_stacks.push_back(tree.sum.empty() ? Json() : Json(tree.has_stacks));
    ++side;
  }
  if (both.places.empty()) return {};
  Json chart{{"has_stacks", std::move(has_stacks)}};
  chart.update(trees_json(both, {&sides.front(), &sides.back()}));
  return chart;
}

}  // namespace gpu_profile
