#include "core/analysis/memory/history.hpp"
#include "core/report/charts/charts.hpp"

namespace gpu_profile {
namespace {

// By stretch, with null for what is not known; or null for all.
Json curve_json(const ByteCurve& curve, uint64_t ByteRange::*side) {
  if (std::none_of(curve.begin(), curve.end(), std::mem_fn(&ByteRange::is_known))) return {};
  Json values = Json::array();
  for (const ByteRange& range : curve) values.push_back(range.is_known() ? Json(range.*side) : Json());
  return values;
}

// The GPU is read only a few times a second, and has held at least what the process has reserved since.
ByteCurve used_with_reserved(const RankHistory& history) {
  ByteCurve used = history.used;
  for (size_t stretch = 0; stretch < std::min(used.size(), history.reserved.size()); ++stretch) {
    if (used[stretch].is_known() && history.reserved[stretch].is_known())
      used[stretch].widen(history.reserved[stretch]);
  }
  return used;
}

Json history_json(const RankHistory& history, const RankSummary& rank, size_t row) {
  const auto& peaks = rank.get<MemoryPeaks>();
  const std::optional<Refusal>& refusal = rank.process.last_refusal;
  return {
      {"row", row},
      {"device", peaks.device},
      {"capacity", to_value(peaks.capacity)},
      {"refusal",
       refusal ? Json{{"at", refusal->time.count()}, {"bytes", refusal->bytes}, {"ran_out", history.ran_out}}
               : Json()},
      {"least", curve_json(history.allocated, &ByteRange::least)},
      {"allocated", curve_json(history.allocated, &ByteRange::most)},
      {"reserved", curve_json(history.reserved, &ByteRange::most)},
      {"used", curve_json(used_with_reserved(history), &ByteRange::most)}};
}

}  // namespace

Json memory_chart(const Summary& summary) {
  const auto& all = summary.steady_totals.get<MemoryHistory>();
  Json ranks = Json::array();
  for (const RankHistory& history : all.fullest) {
    const auto rank = std::find_if(summary.ranks.begin(), summary.ranks.end(), [&](const RankSummary& one) {
      return one.identity.rank == history.rank && one.identity.attempt == history.attempt;
    });
    if (rank != summary.ranks.end() && !history.held_curve().empty())
      ranks.push_back(history_json(history, *rank, static_cast<size_t>(rank - summary.ranks.begin())));
  }
  if (ranks.empty()) return {};
  Json edges = Json::array();
  for (const Time edge : edges_of_memory_history(summary)) edges.push_back(edge.count());
  const Interval steady = summary.grid.compared();
  return {{"edges", std::move(edges)},
          {"steady", {steady.start.count(), steady.end.count()}},
          {"other_ranks", all.other_ranks},
          {"others_least", curve_json(all.others, &ByteRange::least)},
          {"others_most", curve_json(all.others, &ByteRange::most)},
          {"ranks", std::move(ranks)}};
}

}  // namespace gpu_profile
