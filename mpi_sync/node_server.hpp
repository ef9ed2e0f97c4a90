// An agent's side of its node: the collectors, and the plugin's hook for tasks that end.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <optional>

#include "core/model/inventory.hpp"
#include "core/session/control_block.hpp"
#include "core/session/listener.hpp"
#include "core/session/node_journal.hpp"
#include "core/session/pulse.hpp"
#include "core/session/remote_control.hpp"
#include "core/session/stray_watch.hpp"
#include "mpi_sync/container_reader.hpp"
#include "mpi_sync/held_task.hpp"
#include "mpi_sync/process_watch.hpp"

namespace gpu_profile {

class NodeServer {
 public:
  // Listens from now on. `tasks` is how many the node runs, or nothing if its processes are not
  // Slurm's tasks.
  NodeServer(const Session& session, NodeJournal& journal, std::optional<int> tasks);

  // Waits up to `timeout` for something to do, or for `also` to become readable, and does it.
  void serve(Time timeout, int also = -1);

  void publish(const Schedule& schedule) { control_->publish(schedule); }

  // From now on, gpu-profile start, stop and status are answered by `handler`.
  using CommandHandler = std::function<ControlAnswer(const std::string& verb)>;
  void take_commands(CommandHandler handler);

  // The connections of those who have asked for stacks since the last call. Each waits for its `answer`.
  std::vector<Descriptor> take_stack_callers() { return std::exchange(stack_callers_, {}); }
  void answer(const Descriptor& caller, const ControlAnswer& answer) const;

  struct Looked {
    int pid = 0;
    Fields identity;  // see collector_message::identity
    bool is_stopped = false;
    Descriptor looks;  // empty if it has not answered
  };
  // Asks each process that has opened a GPU to look at its threads.
  void ask_for_looks();
  // Whether all that can answer have.
  [[nodiscard]] bool has_looks() const;
  std::vector<Looked> take_looks();

  struct Pulsed {
    int pid = 0;
    Fields identity;
    std::optional<Pulse> pulse;  // nothing when the process has hung up
  };
  // Since the last call, in their order.
  std::vector<Pulsed> take_pulses() { return std::exchange(pulses_, {}); }

  // Whether the last task has ended. Its hook, and with it the step, is held until release_last_task.
  [[nodiscard]] bool tasks_ended() const {
    return tasks_left_ == 0 && (!containers_.is_busy() || containers_read_by_.passed());
  }
  void release_last_task() { last_task_.reset(); }
  // Until this is called, the task is also released if `serve` is not called for some seconds.
  void expect_long_work() { does_long_work_ = true; }

  // The collectors' triggers since the last call, on this host's monotonic clock.
  std::vector<Fields> take_window_messages() { return std::exchange(window_messages_, {}); }

  // Whether every collector has written all that it has of that window.
  [[nodiscard]] bool has_written(uint32_t window) const;

  // Looks for processes that lack the collector, and finds out how those that have it end.
  void poll_processes();

  [[nodiscard]] uint64_t recorded_bytes() const;

  // Has the collectors that still run write out their recordings, and waits for that.
  void finish_collectors(Deadline deadline);

  // Notes all that is known by now of how the processes have ended.
  void conclude_processes();

  // Both go into the journal, and are also kept here, for the case that it cannot be written.
  void add_problem(const std::string& kind, const std::string& text);
  void add_facts(const Fields& facts);
  [[nodiscard]] const NodeNotes& notes() const { return notes_; }

 private:
  struct Client {
    Descriptor connection;
    ProcessWatch process;
    ContainerReader::Container container;  // null if it sees the files that we see
    std::string id{};                      // its fact::process_id, once it records
    std::vector<Descriptor> recordings{};
    uint32_t written = 0;
    Fields identity{};
    Descriptor looks{};  // while it is being asked
    bool is_asked = false, has_looked = false;
  };

  // Handles the messages that are waiting. Returns false when the client has hung up.
  bool handle_messages(Client& client);
  void note_recording(Client& client, std::string id);
  void answer_command(Descriptor caller);
  void save_container_names();
  void note_end(const Client& client, const ProcessEnd& end);

  const Session& session_;
  NodeJournal& journal_;
  SharedControlBlock control_;
  Listener collector_listener_;
  Descriptor task_listener_;
  Listener session_listener_;
  std::atomic<bool> has_served_{false}, does_long_work_{false};
  std::optional<HeldTask> last_task_;
  std::optional<int> tasks_left_;
  std::list<Client> clients_;
  std::list<Client> disconnected_;  // those that have hung up, until it is known how they ended
  int collectors_seen_ = 0;
  uint64_t bytes_of_ended_ = 0;
  std::vector<Fields> window_messages_;
  std::vector<Pulsed> pulses_;
  Descriptor command_listener_;
  CommandHandler command_handler_;
  std::vector<Descriptor> stack_callers_;
  uint64_t look_id_ = 0;
  ContainerReader containers_;
  Deadline containers_read_by_{never};
  StrayWatch strays_{session_};
  NodeNotes notes_;
};

}  // namespace gpu_profile
