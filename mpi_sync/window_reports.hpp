// Builds the reports of closed windows while the job runs on. That happens on a thread of its own, so
// that the agent goes on serving its collectors and agreeing on the next window.
#pragma once

#include <deque>
#include <future>

#include "core/pipeline/window_builder.hpp"
#include "mpi_sync/agent_tree.hpp"
#include "mpi_sync/node_server.hpp"

namespace gpu_profile {

// All agents are given the same windows in the same order, so their builds pair up.
class WindowReports {
 public:
  WindowReports(AgentTree& tree, const NodeServer& node, const Session& session, std::string folder)
      : tree_(tree), node_(node), folder_(std::move(folder)), builder_(folder_, session.shown_folder) {}

  // The windows up to this one have closed.
  void add(uint32_t window);

  [[nodiscard]] bool is_busy() const { return running_.valid() || !due_.empty(); }

  // Starts the next build once this node's collectors have written their part, or at once if
  // `hurried`. At the root, returns what to tell the user of one that has ended. Throws if one failed.
  std::optional<std::string> progress(bool hurried);

  // On this thread, when it is not busy: the last window, and any others that have no report yet.
  std::optional<BuiltReports> build_last(Deadline deadline);

 private:
  AgentTree& tree_;
  const NodeServer& node_;
  const std::string folder_;
  WindowBuilder builder_;
  std::deque<std::pair<uint32_t, Deadline>> due_;
  std::future<std::string> running_;
};

}  // namespace gpu_profile
