// While the reports are built, an agent may be silent for long. This tells such a one from one that is frozen
// or cut off, for which the job would else be held until the finish timeout.
#pragma once

#include "mpi_sync/agent_tree.hpp"

namespace gpu_profile {

class Heartbeat {
 public:
  // Until it is destroyed, a thread beats to the agent's neighbours in the tree and calls `on_beat`. If a
  // neighbour falls silent, the agent gives up.
  Heartbeat(AgentTree& tree, std::function<void()> on_beat);

 private:
  void run(const std::stop_token& stop);

  AgentTree& tree_;
  std::function<void()> on_beat_;
  std::jthread thread_;
};

}  // namespace gpu_profile
