#include "mpi_sync/window_reports.hpp"

#include <set>

#include "core/os/self.hpp"
#include "core/recording/folder.hpp"
#include "mpi_sync/tree_exchange.hpp"

namespace gpu_profile {
namespace {

// CUPTI is made to give up the records of a hung kernel after 10 s.
constexpr Time collector_patience = 12s;
constexpr Time build_patience = 30min;

// Those of this host and, for the root, of the hosts that a launcher reached and that have no agent.
std::vector<std::string> recordings_to_read(const std::string& folder, bool is_root) {
  if (!is_root) return recording::list_recordings(folder, host_name());
  std::vector<std::string> paths = recording::list_recordings(folder);
  std::set<std::string> other_agents;
  for (const std::string& path : paths) {
    if (path.ends_with(recording::agent_recording_suffix)) other_agents.insert(recording::host_in_name(path));
  }
  other_agents.erase(host_name());
  std::erase_if(
      paths, [&](const std::string& path) { return other_agents.contains(recording::host_in_name(path)); });
  return paths;
}

}  // namespace

void WindowReports::add(uint32_t window) {
  due_.emplace_back(window, Deadline(collector_patience));
}

std::optional<std::string> WindowReports::progress(bool hurried) {
  if (running_.valid()) {
    if (running_.wait_for(0s) != std::future_status::ready) return std::nullopt;
    const std::optional<BuiltReports> built = running_.get();
    // The job's own closing message is about to say the same.
    if (!built || hurried || built->summary.ranks.empty()) return std::nullopt;
    return "gpu-profile: window " + std::to_string(reported_) + " has closed, and the job runs on\n" +
           closing_message(*built, session_.shown_folder);
  }
  if (due_.empty() || !(hurried || node_.has_written(due_.front().first) || due_.front().second.passed()))
    return std::nullopt;
  const WindowRange windows{reported_ + 1, due_.front().first};
  reported_ = windows.last;
  due_.pop_front();
  running_ = std::async(std::launch::async, [this, windows, problems = node_.problems()] {
    return build(windows, problems, Deadline(build_patience));
  });
  return std::nullopt;
}

std::optional<BuiltReports> WindowReports::build_last(Deadline deadline) {
  return build({reported_ + 1, UINT32_MAX}, node_.problems(), deadline);
}

std::optional<BuiltReports> WindowReports::build(WindowRange windows, const std::vector<Problem>& problems,
                                                 Deadline deadline) const {
  TreeExchange exchange(mesh_, deadline);
  JobAnalyser analyser(recordings_to_read(folder_, mesh_.is_root()), exchange, problems);
  return build_reports(folder_, analyser, exchange, windows);
}

}  // namespace gpu_profile
