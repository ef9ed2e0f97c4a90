#include "core/report/like_rows.hpp"

#include <map>

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

// Fewer rows than this are outliers, and no cluster of their own.
constexpr size_t least_cluster = 4;
// A role that would fall into more has no structure that is worth the rows.
constexpr size_t most_clusters_in_role = 8;
// Clusters lie this many of their standard deviations apart. Normal noise leaves no such gap.
constexpr double deviations_between_clusters = 4;
// Chance takes one of 16,384 ranks this far out in about one job of 5,000.
constexpr double deviations_of_outlier = 6;
// Of two rows, neither is the odd one.
constexpr size_t least_rows_with_outlier = 3;
// Up to this many rows that are odd in the same way get a set each.
constexpr size_t most_told_singly = 3;

using RowNumbers = std::vector<size_t>;

struct Middle {
  double value = 0, deviation = 0;
  size_t count = 0;
};

Middle middle_of(std::vector<double> values) {
  const double middle = median(values);
  const size_t count = values.size();
  for (double& value : values) value = std::abs(value - middle);
  // The upper median, since one distance is always 0.
  return {middle, 1.4826 * percentile(std::move(values), 0.501), count};
}

// The lowest value of each cluster but the first. `values` are sorted.
std::vector<double> cuts_between_clusters(const std::vector<double>& values, const RowFigure& figure) {
  if (values.size() < 2 * least_cluster) return {};
  std::vector<double> gaps;  // after each value
  for (size_t at = 1; at < values.size(); ++at) gaps.push_back(values[at] - values[at - 1]);
  // About three standard deviations for each cluster that there is, and so known before they are.
  const double width_of_noise = median(gaps) * static_cast<double>(values.size());
  std::vector<double> cuts;
  std::optional<std::pair<size_t, Middle>> before;  // the last value of the latest cluster, and its middle
  for (size_t first = 0, last = 0; first < values.size(); first = ++last) {
    while (last < gaps.size() && gaps[last] < std::max(figure.least_difference(values[last]), width_of_noise))
      ++last;
    if (last - first + 1 < least_cluster) continue;
    const Middle own = middle_of({&values[first], &values[last] + 1});
    if (before && values[first] - values[before->first] >=
                      deviations_between_clusters * std::max(own.deviation, before->second.deviation)) {
      const double* widest = std::max_element(&gaps[before->first], &gaps[first - 1] + 1);
      cuts.push_back(values[static_cast<size_t>(widest - gaps.data()) + 1]);
    }
    before = {last, own};
  }
  return cuts;
}

// The largest first.
std::vector<RowNumbers> clusters_of(const RowNumbers& rows, const std::vector<RowFigure>& figures) {
  std::vector<RowNumbers> clusters{rows};
  for (const RowFigure& figure : figures) {
    std::vector<RowNumbers> finer;
    for (const RowNumbers& cluster : clusters) {
      const std::vector<double> values = figure.sorted(cluster);
      const std::vector<double> cuts = cuts_between_clusters(values, figure);
      const double for_unknown = median(values);
      const size_t first = finer.size();
      finer.resize(first + cuts.size() + 1);
      for (const size_t row : cluster) {
        const auto above = std::ranges::upper_bound(cuts, figure.values[row].value_or(for_unknown));
        finer[first + static_cast<size_t>(above - cuts.begin())].push_back(row);
      }
    }
    if (finer.size() <= most_clusters_in_role) clusters = std::move(finer);
  }
  std::ranges::stable_sort(clusters, std::greater<>(), &RowNumbers::size);
  return clusters;
}

// What is usual among some rows.
class RowNorm {
 public:
  RowNorm(const RowNumbers& rows, const std::vector<RowFigure>& figures) : figures_(figures) {
    for (const RowFigure& figure : figures) middles_.push_back(middle_of(figure.sorted(rows)));
  }

  // For each figure: 1 if the row is far above, -1 if it is far below, and else 0.
  [[nodiscard]] std::vector<int> sides_of(size_t row) const {
    std::vector<int> sides;
    for (size_t figure = 0; figure < figures_.size(); ++figure) {
      const double value = figures_[figure].values[row].value_or(middles_[figure].value);
      sides.push_back(!is_far(figure, value, deviations_of_outlier) ? 0
                      : value > middles_[figure].value              ? 1
                                                                    : -1);
    }
    return sides;
  }

  [[nodiscard]] std::vector<RowSet::Oddity> oddities_of(const RowNumbers& rows) const {
    std::vector<RowSet::Oddity> oddities;
    for (size_t figure = 0; figure < figures_.size(); ++figure) {
      const std::vector<double> values = figures_[figure].sorted(rows);
      const double own = median(values), usual = middles_[figure].value;
      if (!values.empty() && is_far(figure, own, deviations_between_clusters))
        oddities.push_back({figure, usual, std::abs(own - usual) / figures_[figure].least_difference(usual)});
    }
    std::ranges::stable_sort(oddities, std::greater<>(), &RowSet::Oddity::size);
    return oddities;
  }

 private:
  [[nodiscard]] bool is_far(size_t figure, double value, double deviations) const {
    const Middle& middle = middles_[figure];
    return middle.count >= least_rows_with_outlier &&
           std::abs(value - middle.value) >=
               std::max(figures_[figure].least_difference(middle.value), deviations * middle.deviation);
  }

  const std::vector<RowFigure>& figures_;
  std::vector<Middle> middles_;
};

void add_sets_of_role(const RowNumbers& rows, const std::vector<RowKind>& kinds,
                      const std::vector<RowFigure>& figures, std::vector<RowSet>& plain,
                      std::vector<RowSet>& odd) {
  const std::vector<RowNumbers> clusters = clusters_of(rows, figures);
  std::optional<RowNorm> of_most;
  for (const RowNumbers& cluster : clusters) {
    const RowNorm own(cluster, figures);
    std::map<std::pair<size_t, std::vector<int>>, RowNumbers> by_way;
    for (const size_t row : cluster) by_way[{kinds[row].remarks, own.sides_of(row)}].push_back(row);
    if (!of_most) {
      const auto usual = by_way.extract({0, std::vector<int>(figures.size())});
      if (usual) plain.push_back({usual.mapped()});
      // So that "the usual" is what the plain set's row shows.
      of_most.emplace(usual && 2 * usual.mapped().size() > cluster.size() ? usual.mapped() : cluster,
                      figures);
    }
    for (const auto& [way, members] : by_way) {
      const size_t together = members.size() <= most_told_singly ? 1 : members.size();
      for (size_t first = 0; first < members.size(); first += together) {
        RowSet& set =
            odd.emplace_back(RowSet{.rows = {&members[first], &members[first] + together}, .is_odd = true});
        set.oddities = of_most->oddities_of(set.rows);
        if (set.oddities.empty()) set.oddities = own.oddities_of(set.rows);
      }
    }
  }
}

// The last set that stays takes in the rest.
void merge_beyond(std::vector<RowSet>& sets, size_t most) {
  if (sets.size() <= most) return;
  RowSet& mixed = sets[most - 1];
  mixed.is_mixed = true;
  for (size_t index = most; index < sets.size(); ++index) {
    mixed.rows.insert(mixed.rows.end(), sets[index].rows.begin(), sets[index].rows.end());
    for (const RowSet::Oddity& oddity : sets[index].oddities) {
      if (std::ranges::count(mixed.oddities, oddity.figure, &RowSet::Oddity::figure) == 0)
        mixed.oddities.push_back(oddity);
    }
  }
  std::ranges::sort(mixed.rows);
  sets.resize(most);
}

}  // namespace

double RowFigure::least_difference(double usual) const {
  constexpr double rounding = 1e-9;
  return std::max({least_amount, least_share * std::abs(usual), rounding});
}

std::vector<double> RowFigure::sorted(const std::vector<size_t>& rows) const {
  std::vector<double> known;
  for (const size_t row : rows) {
    if (const std::optional<double>& value = values[row]) known.push_back(*value);
  }
  std::sort(known.begin(), known.end());
  return known;
}

std::vector<RowSet> sort_into_sets(const std::vector<RowKind>& kinds, const std::vector<RowFigure>& figures) {
  std::map<size_t, RowNumbers> by_role;
  for (size_t row = 0; row < kinds.size(); ++row) by_role[kinds[row].role].push_back(row);
  std::vector<RowSet> sets, odd;
  for (const auto& [role, rows] : by_role) add_sets_of_role(rows, kinds, figures, sets, odd);
  merge_beyond(sets, most_plain_sets);
  // What is said of hundreds of rows is less odd than what is said of a few.
  std::ranges::stable_sort(odd, std::greater<>(), [&](const RowSet& set) {
    const RowKind& kind = kinds[set.rows[0]];
    return std::tuple(kind.is_blamed, kind.remarks > 0 && set.rows.size() == 1,
                      set.oddities.empty() ? 0 : set.oddities[0].size);
  });
  merge_beyond(odd, most_odd_sets);
  sets.insert(sets.end(), odd.begin(), odd.end());
  return sets;
}

}  // namespace gpu_profile
