#include "core/analysis/kernels/kernel_table.hpp"

#include <tuple>

namespace gpu_profile {

void KernelSums::Durations::count_short_ones() {
  const size_t reach = counts.size() + longer.size();
  const auto is_short = [&](Time duration) { return static_cast<size_t>(duration.count()) < reach; };
  if (2 * static_cast<size_t>(std::count_if(longer.begin(), longer.end(), is_short)) >= longer.size()) {
    counts.resize(reach);
    for (const Time duration : longer) {
      if (is_short(duration)) ++counts[static_cast<size_t>(duration.count())];
    }
    std::erase_if(longer, is_short);
    longer.shrink_to_fit();
  }
  next_count = std::max(next_count, 2 * longer.size());
}

KernelRow KernelSums::Durations::row() && {
  KernelRow row{.name = {}, .min = never};
  const auto add = [&](Time duration, uint32_t calls) {
    row = {{}, row.calls + calls,          row.total + duration * calls, std::min(row.min, duration),
           {}, std::max(row.max, duration)};
  };
  for (size_t duration = 0; duration < counts.size(); ++duration) {
    if (counts[duration] > 0) add(Time(duration), counts[duration]);
  }
  for (const Time duration : longer) add(duration, 1);
  uint64_t below = (row.calls - 1) / 2;
  for (size_t duration = 0; duration < counts.size(); below -= counts[duration++]) {
    row.median = Time(duration);
    if (counts[duration] > below) return row;
  }
  const auto middle = longer.begin() + static_cast<ptrdiff_t>(below);
  std::nth_element(longer.begin(), middle, longer.end());
  row.median = *middle;
  return row;
}

void KernelSums::add(const Timeline& piece, const IntervalSet* time) {
  by_name_.resize(piece.names.size());
  for (const GpuWork& work : piece.work) {
    if (work.kind == WorkKind::copy || (time != nullptr && !time->holds(work.span.start))) continue;
    Durations& durations = by_name_[piece.configs[work.config].name];
    if (const auto duration = static_cast<size_t>(work.span.length().count());
        duration < durations.counts.size()) {
      ++durations.counts[duration];
    } else {
      durations.longer.push_back(work.span.length());
      if (durations.longer.size() >= durations.next_count) durations.count_short_ones();
    }
  }
}

std::vector<KernelRow> KernelSums::table(const std::vector<std::string>& names) && {
  std::vector<KernelRow> table;
  for (size_t name = 0; name < by_name_.size(); ++name) {
    if (!by_name_[name].counts.empty() || !by_name_[name].longer.empty())
      table.emplace_back(std::move(by_name_[name]).row()).name = names[name];
  }
  std::sort(table.begin(), table.end(), [](const KernelRow& a, const KernelRow& b) {
    return std::tie(b.total, a.name) < std::tie(a.total, b.name);
  });
  return table;
}

}  // namespace gpu_profile
