// An agent's side of its node: the collectors, and the plugin's hook for tasks that end.
#pragma once

#include <list>
#include <optional>

#include "core/analysis/inventory.hpp"
#include "core/control/control_block.hpp"
#include "core/control/stray_watch.hpp"
#include "core/profile/node_journal.hpp"

namespace gpu_profile {

class NodeServer {
 public:
  // Listens from now on. `tasks` is how many the node runs, or nothing if its processes are no tasks.
  NodeServer(const Session& session, NodeJournal& journal, std::optional<int> tasks);

  // Waits up to `patience` for something to do, or for `also` to become readable, and does it.
  void serve(Time patience, int also = -1);

  // On this host's monotonic clock.
  void publish_window(Time start, Time stop);

  // Whether the last task has ended. Its hook, and with it the step, is held until release_last_task.
  [[nodiscard]] bool tasks_ended() const { return tasks_left_ == 0; }
  void release_last_task() { last_task_.close(); }

  // When a process raised the start trigger, if one has since the last call.
  std::optional<Time> take_trigger() { return std::exchange(triggered_at_, std::nullopt); }

  void look_for_strays();

  // When the first recording became full, if one has since the last call.
  std::optional<Time> take_full() { return std::exchange(full_at_, std::nullopt); }

  [[nodiscard]] uint64_t recorded_bytes() const;

  // Has the collectors that still run write out their recordings, and waits for that.
  void finish_collectors(Deadline deadline);

  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

 private:
  struct Client {
    Descriptor connection;
    Descriptor recording;
  };

  // Returns false when it has hung up.
  bool hear(Client& client);
  void add_problem(const std::string& kind, const std::string& text);

  const Session& session_;
  NodeJournal& journal_;
  SharedControlBlock control_;
  Descriptor collector_door_;
  Descriptor task_door_;
  Descriptor session_door_;
  Descriptor last_task_;
  std::optional<int> tasks_left_;
  std::list<Client> clients_;
  int collectors_seen_ = 0;
  uint64_t bytes_of_ended_ = 0;
  std::optional<Time> full_at_;
  std::optional<Time> triggered_at_;
  StrayWatch strays_{session_};
  std::vector<Problem> problems_;
};

}  // namespace gpu_profile
