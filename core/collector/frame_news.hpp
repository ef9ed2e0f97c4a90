// Tells the agent of each new frame of a process in a container, so that the agent can read the frame's files
// while they still exist.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "core/collector/agent_link.hpp"
#include "core/recording/batch.hpp"

namespace gpu_profile {

class FrameNews {
 public:
  explicit FrameNews(const AgentLink& agent) : agent_(agent) {}

  // Each batch, before it is written. `generation` is its dictionary's.
  void add(const recording::Batch& batch, uint64_t generation);

  // Sends what the agent has room for. A batch script's agent starts only after the first frames.
  void tell();

 private:
  void add_line(const std::string& line);

  const AgentLink& agent_;
  uint64_t generation_ = 0;
  std::unordered_map<recording::Id, std::string> strings_;
  std::unordered_set<size_t> seen_;
  std::deque<std::string> untold_;
};

}  // namespace gpu_profile
