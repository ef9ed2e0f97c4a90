#include <set>

#include "core/analysis/operators/achieved.hpp"
#include "core/base/text.hpp"
#include "core/report/charts/charts.hpp"
#include "core/vendor/gpu_peaks.hpp"

namespace gpu_profile {
namespace {

constexpr size_t most_roofline_points = 200;
// Of the GPU's work. Operators on single numbers would stretch the axes by many powers of ten.
constexpr Percent least_work_of_point{0.05};
constexpr size_t longest_point_name = 200;

// Some calls' FLOPs over the time of all would understate the rate.
bool has_place_on_roofline(const OperatorTotal& one) {
  return one.total > Time(0) && one.counted == one.total && one.flops > 0 && one.bytes > 0 &&
         std::isfinite(one.flops + one.bytes);
}

}  // namespace

Json roofline_chart(const Summary& summary) {
  const auto& totals = summary.steady_totals.get<OperatorTotals>();
  const auto& achieved = summary.steady_totals.get<AchievedFlops>();
  if (totals.rows.empty()) return {};
  Json points = Json::array(), roofs = Json::object(), gpus = Json::array();
  std::set<Precision> precisions;
  for (const auto& [key, one] : totals.costliest_first()) {
    if (!has_place_on_roofline(one) || points.size() == most_roofline_points) continue;
    if (!points.empty() && !reaches(one.total, least_work_of_point, achieved.work)) break;
    precisions.insert(one.precision);
    points.push_back({{"name", abridged(key.name, longest_point_name)},
                      {"shapes", abridged(key.shapes, longest_point_name)},
                      {"line", key.line.function.empty() ? "" : frame_text(key.line)},
                      {"class", class_name(one.work_class)},
                      {"precision", precision_name(one.precision)},
                      {"calls", one.calls},
                      {"ns", one.total.count()},
                      {"flops", one.flops},
                      {"bytes", one.bytes}});
  }
  for (const auto& [name, count] : achieved.gpus) gpus.push_back(name);
  const std::string gpu = achieved.gpus.size() == 1 ? achieved.gpus.begin()->first : "";
  for (const Precision precision : precisions) {
    if (const auto peak = peak_flops(gpu, precision)) roofs[precision_name(precision)] = *peak;
  }
  return {{"gpus", std::move(gpus)},          {"has_shapes", achieved.has_shapes},
          {"work_ns", achieved.work.count()}, {"bytes_per_second", to_value(peak_bytes_per_second(gpu))},
          {"roofs", std::move(roofs)},        {"points", std::move(points)}};
}

}  // namespace gpu_profile
