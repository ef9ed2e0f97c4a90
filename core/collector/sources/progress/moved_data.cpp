#include "core/collector/sources/progress/moved_data.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

constexpr Time data_look_period = 1s;
// Far more than a log or a heartbeat, and less than any disk manages.
constexpr double least_bytes_per_second = 1e6;
constexpr size_t most_children_looked_at = 32;

// Mapped files count only among the bytes that reach a disk, and cached ones only among the others.
uint64_t bytes_moved_by(const std::string& folder) {
  uint64_t in_calls = 0, on_disks = 0;
  for (const std::string& line : split(read_small_file(folder + "/io"), '\n')) {
    const uint64_t count = parse_number<uint64_t>(line.substr(line.find(':') + 1)).value_or(0);
    if (line.starts_with("rchar:") || line.starts_with("wchar:")) in_calls += count;
    if (line.starts_with("read_bytes:") || line.starts_with("write_bytes:")) on_disks += count;
  }
  return in_calls + on_disks;
}

}  // namespace

std::optional<Time> MovedData::look(Time now, bool with_children) {
  if (now - looked_ < data_look_period) return moved_;
  const std::chrono::duration<double> passed = now - std::exchange(looked_, now);
  const uint64_t ours = bytes_moved_by("/proc/self/task/" + std::to_string(::syscall(SYS_gettid)));
  const uint64_t all = bytes_moved_by("/proc/self");
  std::map<int, uint64_t> totals{{0, all - std::min(all, ours)}};
  const std::string children =
      with_children ? read_small_file("/proc/self/task/" + std::to_string(::getpid()) + "/children") : "";
  for (const std::string& child : split(trim(children), ' ')) {
    if (const auto process = parse_number<int>(child); process && totals.size() <= most_children_looked_at)
      totals[*process] = bytes_moved_by("/proc/" + child);
  }
  uint64_t moved = 0;
  for (const auto& [process, total] : totals) {
    if (const auto before = totals_.find(process); before != totals_.end())
      moved += total - std::min(total, before->second);
  }
  totals_ = std::move(totals);
  if (moved > 0 && static_cast<double>(moved) >= least_bytes_per_second * passed.count()) moved_ = now;
  return moved_;
}

}  // namespace gpu_profile
