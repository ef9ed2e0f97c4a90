#include "core/analysis/operators/totals.hpp"

#include <set>

#include "core/recording/format.hpp"

namespace gpu_profile {
namespace {

// A model with fixed shapes has a few hundred rows. Dynamic shapes can make any number.
constexpr size_t most_summed_operators = 2000;
// A stack takes some kilobytes, and each rank may have them for other rows.
constexpr size_t most_summed_stacks = 200;

}  // namespace

std::string OperatorKey::text() const {
  return shapes.empty() ? name : name + " on " + shapes;
}

OperatorTotal& OperatorTotal::operator+=(const OperatorTotal& added) {
  if (calls == 0 || added.total > total)
    std::tie(work_class, precision) = std::tie(added.work_class, added.precision);
  if (stack.empty()) stack = added.stack;
  calls += added.calls;
  total += added.total;
  flops += added.flops;
  bytes += added.bytes;
  judged += added.judged;
  least += added.least;
  least_by_flops += added.least_by_flops;
  counted += added.counted;
  for (const auto& [kernel, time] : added.kernels) kernels[kernel] += time;
  return *this;
}

void OperatorTotals::limit_rows() {
  if (rows.size() <= most_summed_stacks) return;
  std::vector<decltype(rows)::iterator> sorted;
  for (auto row = rows.begin(); row != rows.end(); ++row) sorted.push_back(row);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](auto a, auto b) { return a->second.total > b->second.total; });
  OperatorTotals folded;
  for (size_t place = most_summed_stacks; place < sorted.size(); ++place) {
    auto& [key, total] = *sorted[place];
    total.stack = {};
    if (place < most_summed_operators) continue;
    const OperatorKey coarse{key.name, "", key.dtype, key.line};
    const bool has_room = folded.rows.size() < most_summed_operators || folded.rows.contains(coarse);
    folded.rows[has_room ? coarse : OperatorKey{"[other operators]", "", ""}] += total;
    rows.erase(sorted[place]);
  }
  SumsBy::operator+=(folded);
}

OperatorTotals& OperatorTotals::operator+=(const OperatorTotals& added) {
  SumsBy::operator+=(added);
  // Limiting leaves up to twice as many.
  if (rows.size() > 3 * most_summed_operators) limit_rows();
  return *this;
}

uint64_t hash_of_kernel(std::string_view demangled) {
  return recording::checksum(demangled);
}

std::optional<OperatorBehind> operator_behind(const OperatorTotals& totals,
                                              const std::vector<std::string>& kernels) {
  std::set<uint64_t> wanted;
  for (const std::string& name : kernels) wanted.insert(hash_of_kernel(name));
  std::optional<OperatorBehind> costliest;
  for (const auto& [key, total] : totals.rows) {
    Time time{0};
    for (const auto& [kernel, own] : total.kernels) time += wanted.contains(kernel) ? own : Time(0);
    if (!key.is_operator() || time <= (costliest ? costliest->time : Time(0))) continue;
    costliest = {key, std::nullopt, time};
    if (!key.line.function.empty())
      costliest->where = {key.line, total.stack.empty() ? Stack{key.line} : total.stack};
  }
  return costliest;
}

}  // namespace gpu_profile
