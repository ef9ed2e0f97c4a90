// The events that the page shows one by one: a few stretches of a few ranks, within a fixed budget.
#pragma once

#include "core/analysis/pass.hpp"

namespace gpu_profile {

struct ExcerptPlan {
  std::vector<std::string> files;                           // of the ranks that matter, the most first
  std::vector<std::pair<std::string, Interval>> stretches;  // "typical step", "worst step", "end"
  size_t events_each = 0;

  // The stretches, and a little around each.
  [[nodiscard]] std::vector<Interval> shown() const;
  void serialize(auto& archive) { archive(files, stretches, events_each); }
};

ExcerptPlan plan_excerpts(const Summary& summary);

// The page's script has the same numbers.
enum class BarKind : uint8_t { compute, transfer, wait, copy, range, call, communication };

struct Bar {
  Interval span;
  Index name = 0;
  BarKind kind = BarKind::compute;
  uint32_t count = 1;  // more where short neighbours were merged

  void serialize(auto& archive) { archive(span, name, kind, count); }
};

struct Excerpt {
  std::string file;
  std::vector<std::string> names;
  std::vector<std::pair<std::string, std::vector<Bar>>> lanes;  // the host's first; bars by start
  bool is_whole = false;  // it has the whole window, and not only the stretches
  bool is_merged = false;

  void serialize(auto& archive) { archive(file, names, lanes, is_whole, is_merged); }
};

Excerpt excerpt_of(const std::string& file, const Timeline& timeline, const RangeTree& tree,
                   const Collectives& collectives, const ExcerptPlan& plan);

}  // namespace gpu_profile
