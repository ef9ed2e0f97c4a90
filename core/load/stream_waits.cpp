#include "core/load/stream_waits.hpp"

#include "core/base/near_order.hpp"

namespace gpu_profile {

void StreamWaitFinder::time_marks(const std::vector<Slice>& calls) {
  if (untimed_.empty()) return;
  std::vector<std::pair<uint32_t, Time>> starts;  // by correlation id
  starts.reserve(calls.size());
  for (const Slice& call : calls) {
    if (call.correlation != 0) starts.emplace_back(call.correlation, call.span.start);
  }
  if (starts.empty()) return;
  sort_nearly_sorted(starts, std::less<>());
  size_t next = 0;
  std::erase_if(untimed_, [&](const Mark& mark) {
    const bool is_past = mark.correlation < starts[0].first;
    if (is_past) timed_.push_back(mark);
    return is_past;
  });
  for (Mark& mark : untimed_) {
    next =
        partition_point_near(starts, next, [&](const auto& start) { return start.first < mark.correlation; });
    if (next > 0) mark.time = std::max(mark.time, starts[next - 1].second + 1ns);
  }
}

std::vector<StreamWait> StreamWaitFinder::finish() && {
  timed_.insert(timed_.end(), untimed_.begin(), untimed_.end());
  const auto order = [](const Mark& mark) { return std::pair(mark.event, mark.time); };
  sort_nearly_sorted(timed_, [&](const Mark& a, const Mark& b) { return order(a) < order(b); });
  std::vector<StreamWait> found;
  for (size_t after = 0; const auto& [time, wait] : waits_) {
    const std::pair own(wait.event, time);
    after = partition_point_near(timed_, after, [&](const Mark& mark) { return order(mark) <= own; });
    if (after == 0) continue;
    const Mark& mark = timed_[after - 1];
    if (mark.event == wait.event && mark.time != -never && mark.stream_number != wait.stream_number)
      found.push_back({time, mark.time, wait.stream_number, mark.stream_number});
  }
  sort_nearly_sorted(found, [](const StreamWait& a, const StreamWait& b) { return a.time < b.time; });
  return found;
}

}  // namespace gpu_profile
