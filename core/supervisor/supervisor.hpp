// Sees one profile through, as the user: claims its folder, starts its agents, and tells the user the
// result, building the reports itself if the agents do not. The plugin only starts it and waits.
#pragma once

#include <memory>

#include "core/session/node_journal.hpp"
#include "core/supervisor/agents.hpp"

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
  Session& session() { return request_.session; }
  void start_agents_if_recording();
  // If it cannot, tells the user and the plugin, and returns false.
  bool claim_folder_or_refuse();
  void refuse(const std::string& cause);
  void adopt_folder(const std::string& folder);
  void announce();
  void answer_plugin(bool profiled);
  // Until one of them is readable, the agents have spoken, or it is time to look at the folder again.
  void nap(std::initializer_list<int> descriptors);
  std::string stopped_by_death_of(const std::string& program);
  void conclude();
  [[nodiscard]] Fields own_facts() const;
  std::string reports_postponed(const std::string& cause);
  Agents::Outcome build_reports_here(Deadline deadline);

  Request request_;
  LineChannel& plugin_;
  std::optional<Agents> agents_;
  Fields problems_;                       // the sentence for each kind that no agent knows of
  Fields script_end_;                     // as a fact, if the script failed
  std::shared_ptr<NodeJournal> journal_;  // only if there is something to note
  bool saw_recording_ = false;
  bool announced_ = false;
  Time folder_poll_period_ = 100ms;
};

}  // namespace gpu_profile
