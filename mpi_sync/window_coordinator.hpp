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
  [[nodiscard]] std::optional<Time> ahead() const { return ahead_; }
  [[nodiscard]] std::optional<Time> now() const;

  // The requests to send to the root, as window_messages on the common clock: the triggers of this node's
  // collectors, and a stop if the node has used up its share of the site's size limit.
  std::vector<Fields> take_requests(int nodes);

  // ---- At the root
  void decide(const Fields& request);
  // "start", "stop" or "status", and what --for was given. Returns whether it was done, and the sentence for
  // the user.
  std::pair<bool, std::string> command(const std::string& verb, const std::string& length);
  // Returns the window's index, or 0 if the user has asked for none, or none can open now.
  uint32_t open_for_slowdown(Time length);
  // Each of the job's steps, for a window that closes after some.
  void count_step(const PulsedStep& step);
  void end_with_job();
  // What has changed since the last call, for `adopt` on the others.
  std::vector<Fields> take_updates();
  // A window that has closed since the last call, and whose recording should be over.
  std::optional<uint32_t> take_closed();

  // ---- At the other agents
  void adopt(const Fields& update);

  [[nodiscard]] bool is_open() const;

 private:
  std::pair<bool, std::string> start(const std::string& length, Time present);
  // As soon as all ranks can.
  void open_soon(Time present);
  [[nodiscard]] bool has_open(Time present) const {
    return latest().span.end > present && !latest().is_cancelled();
  }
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
  bool has_steps_ = false;
  // The window that `start --for=step:N` has opened, its N, and how many ends of steps it has had.
  struct {
    uint32_t window = 0;
    uint64_t steps = 0, ends = 0;
  } counted_;
};

}  // namespace gpu_profile
