#include "core/analysis/ranges/range_names.hpp"

#include <map>
#include <set>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view separators = " _-#:=,./";

// Text and numbers in turn, starting and ending with text.
using Pieces = std::vector<std::string_view>;

struct NumberedName {
  Index index;
  Pieces pieces;
  size_t uses;
};

Pieces pieces_of(std::string_view name) {
  Pieces pieces;
  for (bool number = false; !name.empty() || !number; number = !number) {
    pieces.push_back(name.substr(0, number ? name.find_first_not_of(digits) : name.find_first_of(digits)));
    name.remove_prefix(pieces.back().size());
  }
  return pieces;
}

std::string joined_without(const Pieces& pieces, const std::set<size_t>& dropped) {
  std::string name;
  for (size_t at = 0; at < pieces.size(); ++at) {
    if (dropped.contains(at)) continue;
    std::string_view piece = pieces[at];
    if (dropped.contains(at - 1) && (name.empty() || separators.find(name.back()) != std::string_view::npos))
      piece.remove_prefix(std::min(piece.find_first_not_of(separators), piece.size()));
    name += piece;
  }
  if (dropped.empty()) return name;
  name.erase(name.find_last_not_of(separators) + 1);
  for (const char* empty : {"[]", "()"}) {
    if (name.ends_with(empty)) name.erase(name.size() - 2);
  }
  return trim(name).empty() ? "#" : std::string(trim(name));
}

// Whether the text just before a number says that it counts steps or batches.
bool ends_in_counting_word(std::string_view text) {
  std::string lower = lower_case(text.substr(0, text.find_last_not_of(separators) + 1));
  const std::string word = lower.substr(lower.find_last_of(separators) + 1);
  const bool counts = word.ends_with("step") || word.ends_with("batch") || word == "iter" ||
                      word.ends_with("iteration") || word == "it" || word == "sample" || word == "idx";
  return counts && !has_any(lower, {"micro"});
}

// Whether most of the names come more than once when those numbers are left out.
bool names_recur(const std::vector<NumberedName>& family, const std::set<size_t>& dropped) {
  std::map<std::string, size_t> uses;
  size_t most = 0;
  for (const NumberedName& name : family)
    most = std::max(most, uses[joined_without(name.pieces, dropped)] += name.uses);
  // A step's number starts again in each epoch.
  const Pieces& pieces = family[0].pieces;
  if (!dropped.contains(pieces.size() - 2) && ends_in_counting_word(pieces[pieces.size() - 3]) &&
      uses.size() > most)
    return false;
  const auto again =
      std::count_if(uses.begin(), uses.end(), [](const auto& name) { return name.second > 1; });
  return static_cast<size_t>(again) * 2 >= uses.size();
}

// The places of the numbers that are counters, in names that differ only in their numbers.
std::set<size_t> counters_in(const std::vector<NumberedName>& family) {
  const Pieces& first = family[0].pieces;
  if (family.size() == 1 && family[0].uses == 1 && first.size() > 1 && first.back().empty() &&
      ends_in_counting_word(first[first.size() - 3])) {
    return {first.size() - 2};
  }
  if (family.size() == 1 || names_recur(family, {})) return {};
  std::set<size_t> varying;
  std::set<size_t> rising;
  for (size_t at = 1; at < first.size(); at += 2) {
    const auto less = [at](const NumberedName& a, const NumberedName& b) {
      return std::pair(a.pieces[at].size(), a.pieces[at]) < std::pair(b.pieces[at].size(), b.pieces[at]);
    };
    const auto [lowest, highest] = std::minmax_element(family.begin(), family.end(), less);
    if (!less(*lowest, *highest)) continue;
    varying.insert(at);
    if (std::is_sorted(family.begin(), family.end(), less)) rising.insert(at);
  }
  return !rising.empty() && names_recur(family, rising) ? rising : varying;
}

}  // namespace

std::vector<std::string> fold_range_names(const Timeline& timeline, Category category) {
  std::vector<size_t> uses(timeline.names.size());
  std::vector<Index> in_order;
  for (const Slice& range : timeline.slices_of(category)) {
    if (range.category == category && uses[range.name]++ == 0) in_order.push_back(range.name);
  }
  std::vector<std::string> folded(timeline.names.size());
  std::map<Pieces, std::vector<NumberedName>> families;
  for (const Index index : in_order) {
    const std::string& name = timeline.names[index];
    if (is_automatic_range(name) || name.empty()) {
      folded[index] = name.empty() ? "(unnamed)" : without_op_suffixes(name);
      continue;
    }
    Pieces pieces = pieces_of(name);
    Pieces stem;
    for (size_t at = 0; at < pieces.size(); at += 2) stem.push_back(pieces[at]);
    families[stem].push_back({index, std::move(pieces), uses[index]});
  }
  for (const auto& [stem, family] : families) {
    const std::set<size_t> counters = counters_in(family);
    for (const NumberedName& name : family) folded[name.index] = joined_without(name.pieces, counters);
  }
  return folded;
}

bool sounds_like_waiting(std::string_view name) {
  return has_any(lower_case(name),
                 {"wait", "idle", "poll", "recv", "receive", "queue", "listen", "accept", "sleep", "serve"});
}

}  // namespace gpu_profile
