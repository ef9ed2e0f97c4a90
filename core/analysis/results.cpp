#include "core/analysis/results.hpp"

namespace gpu_profile {
namespace {

void add_range(Totals::OfRange& sum, const Totals::OfRange& added) {
  sum.times += added.times;
  sum.ranks += added.ranks;
  sum.counters += added.counters;
  sum.first_seen = std::min(sum.first_seen, added.first_seen);
}

void add_steps(std::vector<CounterValues>& sums, const std::vector<CounterValues>& added) {
  sums.resize(std::max(sums.size(), added.size()));
  for (size_t step = 0; step < added.size(); ++step) sums[step] += added[step];
}

}  // namespace

void Totals::add(const RankReport& report) {
  for (const KernelRow& row : report.kernels) kernels[row.name] += {row.calls, row.total};
  for (size_t row = 0; row < report.ranges.size(); ++row)
    add_range(
        ranges[report.ranges[row].path],
        {report.ranges[row].times, 1, {report.summary.identity.rank, row}, report.ranges[row].counters});
  for (const auto& [kind, times] : report.collectives) collectives[kind] += times;
  for (const auto& [name, values] : report.kernel_counters) kernel_counters[name] += values;
  add_steps(step_counters, report.step_counters);
}

void Totals::add(const Totals& other) {
  for (const auto& [name, kernel] : other.kernels) kernels[name] += kernel;
  for (const auto& [path, range] : other.ranges) add_range(ranges[path], range);
  for (const auto& [kind, times] : other.collectives) collectives[kind] += times;
  for (const auto& [name, values] : other.kernel_counters) kernel_counters[name] += values;
  add_steps(step_counters, other.step_counters);
}

std::vector<std::pair<RangePath, Totals::OfRange>> Totals::ranges_in_order() const {
  // By where the range and each one around it were first seen, so that it stays below its parent.
  std::multimap<std::vector<std::pair<Rank, size_t>>, const RangePath*> order;
  for (const auto& [path, range] : ranges) {
    std::vector<std::pair<Rank, size_t>> places;
    for (RangePath around = path; !around.empty(); around.pop_back()) {
      if (const auto found = ranges.find(around); found != ranges.end())
        places.insert(places.begin(), found->second.first_seen);
    }
    order.emplace(path.empty() ? std::vector{OfRange().first_seen} : places, &path);
  }
  std::vector<std::pair<RangePath, OfRange>> rows;
  for (const auto& [places, path] : order) rows.emplace_back(*path, ranges.at(*path));
  return rows;
}

}  // namespace gpu_profile
