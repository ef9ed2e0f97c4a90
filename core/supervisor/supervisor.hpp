// Runs one profile from start to end, as the user: claims its folder, starts its agents, and tells the user
// the result, building the reports itself if the agents do not. The plugin only starts it and waits.
#pragma once

#include <memory>

#include "core/session/node_journal.hpp"
#include "core/supervisor/agents.hpp"
#include "core/supervisor/alert_commands.hpp"

namespace gpu_profile {

class Supervisor {
 public:
  // `plugin` gets one answer: the session, or nothing if the job is to run unprofiled.
  Supervisor(Request request, LineChannel& plugin) : request_(std::move(request)), plugin_(plugin) {}

  // For an srun. Returns when the plugin has hung up, and the user has been told the result.
  void watch_step();

  // For a batch script or `gpu-profile run`. Its agents start only once one of its own processes opens a
  // GPU: agents that span the job from its start change where Slurm puts the script's steps.
  void watch_script();

 private:
  // The folder is polled often at first, so that the first recording is noticed soon. The period then grows
  // by 5% each time, to spare a shared file system through a long job that uses no GPU.
  static constexpr Time first_folder_poll_period = 100ms;
  static constexpr Time longest_folder_poll_period = 2s;

  Session& session() { return request_.session; }
  Agents& start_agents();
  void start_agents_if_recording();
  void tell_news(const Fields& message);
  void move_home_if_unclaimable();
  // If it cannot, tells the user and the plugin, and returns false.
  bool claim_folder_or_refuse();
  void refuse(const std::string& cause);
  void adopt_folder(const std::string& folder);
  void announce();
  void answer_plugin(bool profiled);
  // Returns when a descriptor is readable, the agents have sent a message, or it is time to look at the
  // folder again.
  void wait_for_activity(std::initializer_list<int> descriptors);
  std::string stopped_by_death_of(const std::string& program);
  void finish_profile();
  void report_or_leave();
  [[nodiscard]] Fields own_facts() const;
  std::string reports_postponed(const std::string& cause);
  Agents::Outcome build_reports_here(Deadline deadline);

  Request request_;
  LineChannel& plugin_;
  std::optional<Agents> agents_;
  AlertCommands alert_commands_{request_};
  Fields problems_;                       // the sentence for each kind that no agent knows of
  Fields script_end_;                     // as a fact, if the script failed
  std::shared_ptr<NodeJournal> journal_;  // only if there is something to note
  bool saw_recording_ = false;
  bool announced_ = false;
  bool has_told_news_ = false;
  Time folder_poll_period_ = first_folder_poll_period;
};

}  // namespace gpu_profile
