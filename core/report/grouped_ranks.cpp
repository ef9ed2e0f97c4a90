#include "core/report/grouped_ranks.hpp"

#include <fmt/core.h>

#include "core/base/short_list.hpp"
#include "core/base/statistics.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

constexpr size_t widest_list_in_cell = 28, widest_list_in_sentence = 200;
// A list of strides is easier to read than one of more characters than this.
constexpr size_t widest_plain_list = 16;
constexpr size_t most_oddities_told = 4, most_remarks_told = 8;
constexpr size_t most_hosts_in_cell = 2;

// Numbers its keys as they come.
template <class Key>
size_t number_for(std::map<Key, size_t>& numbers, const Key& key) {
  return numbers.try_emplace(key, numbers.size()).first->second;
}

std::vector<RowKind> kinds_of_ranks(const std::vector<RemarkedRank>& ranks) {
  using Role = std::pair<std::vector<std::string>, std::optional<int>>;
  std::map<Role, size_t> roles;
  for (const RemarkedRank& rank : ranks) roles[{rank.role, rank.stage}];
  // Where the stages are too many for a row each, those that are alike share one.
  const bool by_stage = roles.size() <= most_plain_sets;
  // Programs come by their start, and the stages of each in their order.
  std::map<std::vector<std::string>, size_t> firsts, remarks{{{}, 0}};
  std::vector<RowKind> kinds;
  for (const RemarkedRank& rank : ranks) {
    const size_t stage = by_stage && rank.stage ? static_cast<size_t>(*rank.stage) + 1 : 0;
    kinds.push_back(
        {number_for(firsts, rank.role) << 32U | stage, number_for(remarks, rank.remarks), rank.is_blamed});
  }
  return kinds;
}

// "60-62%", or "980 ms-1.01 s". Empty if both read the same.
std::string spread_text(const std::vector<double>& sorted, Unit unit) {
  if (sorted.empty()) return "";
  std::string least = format_value(sorted.front(), unit);
  const std::string most = format_value(sorted.back(), unit);
  if (least == most) return "";
  const auto unit_of = [](const std::string& text) {
    return text.substr(text.find_last_of("0123456789") + 1);
  };
  if (unit_of(least) == unit_of(most)) least.resize(least.size() - unit_of(least).size());
  return least + "-" + most;
}

class GroupedRanks {
 public:
  GroupedRanks(const RemarkedRanks& ranks, const std::vector<RankFigure>& figures)
      : ranks_(ranks.rows),
        widespread_(ranks.widespread),
        figures_(figures),
        kinds_(kinds_of_ranks(ranks.rows)),
        sets_(sort_into_sets(kinds_, {figures.begin(), figures.end()})) {}

  [[nodiscard]] std::string table() const {
    const bool has_roles = std::ranges::any_of(
        ranks_, [](const RemarkedRank& rank) { return rank.stage || !rank.role.empty(); });
    std::vector<std::string> headings{"<", "<ranks", "count", has_roles ? "<role" : "", "<on"};
    for (const RankFigure& figure : figures_) headings.push_back(figure.heading);
    TextGrid grid(headings);
    for (const RowSet& set : sets_) {
      std::vector<std::string> cells{set.is_odd ? "*" : "", name_in_cell(set), format_count(set.rows.size()),
                                     role_of(set), place_of(set)};
      std::vector<std::string> spreads(cells.size());
      bool varies = false;
      for (const RankFigure& figure : figures_) {
        const std::vector<double> values = figure.sorted(set.rows);
        cells.push_back(values.empty() ? "?" : format_value(median(values), figure.unit));
        spreads.push_back(spread_text(values, figure.unit));
        // Half of what would make a rank odd is worth a line.
        varies |= !spreads.back().empty() &&
                  2 * (values.back() - values.front()) >= figure.least_difference(values.front());
      }
      grid.add(std::move(cells));
      if (!varies) continue;
      spreads[1] = "  least-most";
      grid.add(std::move(spreads));
    }
    return grid.text();
  }

  [[nodiscard]] std::string odd_ones() const {
    std::string text;
    for (const RowSet& set : sets_) {
      if (set.is_odd) text += paragraph("  * ", who_is(set) + ": " + join(what_is_odd(set), "; ") + ".");
    }
    text = text.empty() ? "  No rank stands out from the others.\n" : "  What is odd:\n" + text;
    for (const auto& [remark, rows] :
         std::span(widespread_).first(std::min(widespread_.size(), most_remarks_told))) {
      text += paragraph("  ",
                        fmt::format("{}: {} of the {} ({}).", capitalised(remark), format_count(rows.size()),
                                    counted(ranks_.size(), "rank"), list_of(rows, widest_list_in_sentence)));
    }
    return text;
  }

 private:
  [[nodiscard]] std::vector<int> numbers_in(const std::vector<size_t>& rows) const {
    std::vector<int> numbers;
    for (const size_t row : rows) numbers.push_back(number(ranks_[row].rank->identity.rank));
    return numbers;
  }

  [[nodiscard]] std::string list_of(const std::vector<size_t>& rows, size_t width) const {
    std::string list = strided_list(numbers_in(rows), widest_plain_list);
    return list.size() <= width ? list : short_list(numbers_in(rows), width);
  }

  [[nodiscard]] std::string name_in_cell(const RowSet& set) const {
    std::string list = strided_list(numbers_in(set.rows), widest_plain_list);
    if (list.size() <= widest_list_in_cell) return list;
    std::vector<size_t> of_role;
    for (size_t row = 0; row < kinds_.size(); ++row) {
      if (kinds_[row].role == kinds_[set.rows[0]].role) of_role.push_back(row);
    }
    if (set.is_odd || set.is_mixed || of_role.size() == set.rows.size())
      return list_of(set.rows, widest_list_in_cell);
    return list_of(of_role, widest_list_in_cell) + " but *";
  }

  [[nodiscard]] std::string role_of(const RowSet& set) const {
    std::vector<std::string> parts = ranks_[set.rows[0]].role;
    std::vector<int> stages;
    for (const size_t row : set.rows) {
      if (ranks_[row].role != parts) return "several";
      if (const std::optional<int>& stage = ranks_[row].stage) stages.push_back(*stage);
    }
    if (const std::string list = short_list(stages, widest_plain_list); !list.empty())
      parts.push_back((parse_number<int>(list) ? "stage " : "stages ") + list);
    return join(parts, ", ");
  }

  [[nodiscard]] std::string place_of(const RowSet& set) const {
    std::set<std::string, decltype(&natural_less)> hosts(natural_less);
    for (const size_t row : set.rows) hosts.insert(ranks_[row].rank->process.host);
    if (hosts.size() > most_hosts_in_cell) return counted(hosts.size(), "node");
    const std::vector<DeviceTime>& gpus = ranks_[set.rows[0]].rank->gpus;
    std::vector<std::string> parts(hosts.begin(), hosts.end());
    if (set.rows.size() == 1 && gpus.size() == 1) parts.push_back(fmt::format("GPU {}", gpus[0].gpu.ordinal));
    std::erase(parts, "");
    return join(parts, ", ");
  }

  [[nodiscard]] std::string who_is(const RowSet& set) const {
    const std::string list = list_of(set.rows, widest_list_in_sentence);
    const std::string role = join(ranks_[set.rows[0]].role, ", ");
    return (parse_number<int>(list) ? "Rank " : "Ranks ") + list +
           (role.empty() || set.is_mixed ? "" : " (" + role + ")");
  }

  [[nodiscard]] std::string oddity_text(const RowSet& set, const RowSet::Oddity& oddity) const {
    const RankFigure& figure = figures_[oddity.figure];
    const auto distance = [&](size_t row) {
      return std::abs(figure.values[row].value_or(oddity.usual) - oddity.usual);
    };
    const std::vector<double> values = figure.sorted(set.rows);
    const size_t farthest = std::ranges::max(set.rows, {}, distance);
    const double middle = median(values);
    const bool has_extreme = distance(farthest) >= 2 * std::abs(middle - oddity.usual);
    return fmt::format("{} {} against the usual {}{}", figure.heading, format_value(middle, figure.unit),
                       format_value(oddity.usual, figure.unit),
                       has_extreme
                           ? fmt::format(", and {} on rank {}",
                                         format_value(figure.values[farthest].value_or(0), figure.unit),
                                         list_of({farthest}, widest_list_in_cell))
                           : "");
  }

  [[nodiscard]] std::vector<std::string> what_is_odd(const RowSet& set) const {
    if (set.is_mixed) return what_is_odd_in_mix(set);
    std::vector<std::string> parts = ranks_[set.rows[0]].remarks;
    std::vector<RowSet::Oddity> largest = set.oddities;
    largest.resize(std::min(largest.size(), most_oddities_told));
    std::ranges::sort(largest, {}, &RowSet::Oddity::figure);
    for (const RowSet::Oddity& oddity : largest) parts.push_back(oddity_text(set, oddity));
    if (parts.empty()) parts.emplace_back("a little apart from the others");
    return parts;
  }

  [[nodiscard]] std::vector<std::string> what_is_odd_in_mix(const RowSet& set) const {
    std::vector<std::string> headings;
    for (const RowSet::Oddity& oddity : set.oddities) headings.push_back(figures_[oddity.figure].heading);
    std::vector<std::string> parts{"odd in more ways than there is room for" +
                                   (headings.empty() ? "" : ", such as in " + listed(headings, "or"))};
    // Those of the blamed ranks come first.
    std::map<std::pair<bool, std::string>, std::vector<size_t>> by_remark;
    for (const size_t row : set.rows) {
      for (const std::string& remark : ranks_[row].remarks)
        by_remark[{!ranks_[row].is_blamed, remark}].push_back(row);
    }
    for (const auto& [remark, rows] : by_remark) {
      if (parts.size() <= most_remarks_told)
        parts.push_back(list_of(rows, widest_list_in_sentence) + " " + remark.second);
    }
    return parts;
  }

  const std::vector<RemarkedRank>& ranks_;
  const decltype(RemarkedRanks::widespread)& widespread_;
  const std::vector<RankFigure>& figures_;
  std::vector<RowKind> kinds_;
  std::vector<RowSet> sets_;
};

}  // namespace

std::string grouped_ranks_text(const RemarkedRanks& ranks, const std::vector<RankFigure>& figures) {
  const GroupedRanks grouped(ranks, figures);
  return grouped.table() + grouped.odd_ones();
}

}  // namespace gpu_profile
