// Sorts the rows of a long table into a few sets: those that are alike, and the odd ones.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace gpu_profile {

// A column of numbers.
struct RowFigure {
  std::vector<std::optional<double>> values;  // by row
  // A difference matters if it reaches both this amount, and this share of the usual value.
  double least_amount = 0, least_share = 0;

  [[nodiscard]] double least_difference(double usual) const;
  // The known values of those rows, sorted.
  [[nodiscard]] std::vector<double> sorted(const std::vector<size_t>& rows) const;
};

// What is known of a row beside its figures.
struct RowKind {
  size_t role = 0;     // only rows of one role are meant to be alike
  size_t remarks = 0;  // rows of which the same is to be said have the same number; 0 if there is nothing
  bool is_blamed = false;
};

struct RowSet {
  // A figure in which its rows are unlike most of their role.
  struct Oddity {
    size_t figure;
    double usual;
    double size;  // in multiples of the least difference that matters
  };

  std::vector<size_t> rows;        // sorted
  std::vector<Oddity> oddities{};  // the largest first
  bool is_odd = false;
  bool is_mixed = false;  // it takes in the sets for which there was no room, whose oddities it has
};

inline constexpr size_t most_plain_sets = 20, most_odd_sets = 16;

// Each row is in one set. The plain ones come first, by role, and then the odd ones, the most pressing first.
// A row that has remarks, or lies far from the others of its role, is in an odd set.
std::vector<RowSet> sort_into_sets(const std::vector<RowKind>& kinds, const std::vector<RowFigure>& figures);

}  // namespace gpu_profile
