#include "mpi_sync/window_reports.hpp"

#include "core/base/self.hpp"
#include "core/model/wire.hpp"
#include "core/recording/folder.hpp"
#include "mpi_sync/tree_exchange.hpp"

namespace gpu_profile {
namespace {

// A collector forces CUPTI to give up a hung kernel's records after 10 s, so its window is written by then.
constexpr Time collector_write_timeout = 12s;
// The job does not wait for this build, so the limit is generous. It only ends the wait for a dead agent.
constexpr Time window_build_timeout = 30min;

// Each agent reads its own host's recordings. The root also reads those of the hosts that have no agent.
// The root lists a shared folder for all, or the file server's work would grow with the square of the nodes.
std::vector<std::string> recordings_to_read(const std::string& folder, Exchange& exchange) {
  std::map<std::string, size_t> members;
  for (size_t member = 0; const std::string& host : exchange.gather(host_name()))
    members.emplace(host, member++);
  std::vector<std::vector<std::string>> lists(exchange.is_root() ? exchange.size() : 0);
  for (const std::string& path :
       exchange.is_root() ? recording::list_recordings(folder) : std::vector<std::string>()) {
    const auto member = members.find(recording::host_in_name(path));
    lists[member == members.end() ? 0 : member->second].push_back(path);
  }
  std::vector<std::string> parcels;
  for (const auto& list : lists) parcels.push_back(to_wire(std::pair(folder, list)));
  const auto [roots_folder, paths] =
      from_wire<std::pair<std::string, std::vector<std::string>>>(exchange.scatter(std::move(parcels)));
  const bool is_shared =
      roots_folder == folder && std::any_of(paths.begin(), paths.end(), [](const std::string& path) {
        return path.ends_with(recording::agent_recording_suffix);
      });
  return exchange.is_root() || is_shared ? paths : recording::list_recordings(folder, host_name());
}

}  // namespace

void WindowReports::add(uint32_t window) {
  due_.emplace_back(window, Deadline(collector_write_timeout));
}

std::optional<std::string> WindowReports::progress(bool hurried) {
  if (running_.valid()) {
    if (running_.wait_for(0s) != std::future_status::ready) return std::nullopt;
    std::string text = running_.get();
    // The job's own closing message is about to say the same.
    return text.empty() || hurried ? std::nullopt : std::optional(std::move(text));
  }
  if (due_.empty() || !(hurried || node_.has_written(due_.front().first) || due_.front().second.passed()))
    return std::nullopt;
  running_ = std::async(std::launch::async, [this, last = due_.front().first, notes = node_.notes()] {
    TreeExchange exchange(tree_, Deadline(window_build_timeout));
    return builder_.build_closed({exchange, recordings_to_read(folder_, exchange), notes}, last);
  });
  due_.pop_front();
  return std::nullopt;
}

std::optional<BuiltReports> WindowReports::build_last(Deadline deadline) {
  TreeExchange exchange(tree_, deadline);
  return builder_.build_last({exchange, recordings_to_read(folder_, exchange), node_.notes()}, deadline);
}

}  // namespace gpu_profile
