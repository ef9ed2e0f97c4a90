// An agent's part of gpu-profile stacks. The question goes down the tree, and the answers are merged on their
// way up. Nothing here blocks, so the agent goes on with its other work.
#pragma once

#include <future>
#include <set>

#include "core/analysis/stacks_now/job_stacks.hpp"
#include "mpi_sync/agent_tree.hpp"
#include "mpi_sync/node_server.hpp"

namespace gpu_profile {

class StackInquiry {
 public:
  StackInquiry(AgentTree& tree, NodeServer& node, const Session& session)
      : tree_(tree), node_(node), settings_(parse_settings(session.options)) {}

  // At the root: those of all agents, by their index.
  void set_hosts(std::vector<std::string> hosts) { hosts_ = std::move(hosts); }

  // To be called often, and more often while it is busy.
  void progress();
  [[nodiscard]] bool is_busy() const { return round_.has_value(); }

  // At the root: the watch wants the stacks too. Under no-stacks its answer is empty.
  void ask_for_watch() { is_watch_asking_ = true; }
  std::optional<JobStacks> take_answer_for_watch() { return std::exchange(answer_for_watch_, std::nullopt); }

  // Tells whoever still waits that the job has ended.
  void end();

 private:
  struct Asked {
    Deadline passed_over_by, given_up_by;  // both count only until it has confirmed the question
    bool has_confirmed = false, is_passed_over = false;
  };
  struct Round {
    uint64_t id = 0;
    Deadline deadline, looks_by;
    std::set<int> askers{};
    std::map<int, Asked> asked{};  // the agents whose answers are still to come
    bool has_looks = false;
    std::future<JobStacks> own{};  // while this node's frames are being named
    JobStacks unnamed{};           // what to say of this node if that takes too long
    JobStacks sum{};
  };

  void begin(uint64_t id, Time timeout);
  void ask(Round& round, int member);
  void handle(const TreeMessage& message);
  void follow_asked(Round& round);
  void follow_own_node(Round& round);
  void answer_callers(JobStacks job);
  void refuse_callers(const std::string& why);

  AgentTree& tree_;
  NodeServer& node_;
  const Settings settings_;
  std::vector<std::string> hosts_;
  std::vector<Descriptor> callers_;
  bool is_watch_asking_ = false, is_watch_waiting_ = false;
  std::optional<JobStacks> answer_for_watch_;
  uint64_t latest_id_ = 0;
  std::optional<Round> round_;
  std::string last_answer_;  // for an agent that asks late
};

}  // namespace gpu_profile
