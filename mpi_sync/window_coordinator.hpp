// One agent's part in agreeing on the windows. Triggers go up the tree to the root, whose plan comes
// down again, so that every node has the same instants.
#pragma once

#include "core/session/control_block.hpp"
#include "mpi_sync/node_server.hpp"

namespace gpu_profile {

class WindowCoordinator {
 public:
  WindowCoordinator(const Session& session, NodeJournal& journal, NodeServer& node);

  // This node's monotonic clock minus the common one.
  void set_ahead(Time ahead);
  [[nodiscard]] std::optional<Time> now() const;

  // The requests to send to the root, as window_messages on the common clock: the triggers of this node's
  // collectors, and a stop if the node has used up its share of the site's size limit.
  std::vector<Fields> take_requests(int nodes);

  // ---- At the root
  void decide(const Fields& request);
  // "start", "stop" or "status". Returns whether it was done, and the sentence for the user.
  std::pair<bool, std::string> command(const std::string& verb);
  void end_with_job();
  // What has changed since the last call, for `adopt` on the others.
  std::vector<Fields> take_updates();
  // A window that has closed since the last call, and whose recording should be over.
  std::optional<uint32_t> take_closed();

  // ---- At the other agents
  void adopt(const Fields& update);

  [[nodiscard]] bool is_open() const;

 private:
  void publish();
  void write_to_journal(const Window& window);
  // Its index is 0 if there is none.
  [[nodiscard]] Window latest() const;
  [[nodiscard]] std::string status(Time now) const;

  const Session& session_;
  const Settings settings_;
  NodeJournal& journal_;
  NodeServer& node_;
  WindowPlan plan_{settings_};
  std::optional<Time> ahead_;
  uint32_t armed_for_ = 0;
  Deadline next_size_check_{0s};

  std::vector<Window> sent_;
  std::optional<uint32_t> sent_armed_for_;
  uint32_t closed_ = 0;
  bool job_has_ended_ = false;
};

}  // namespace gpu_profile
