// The collector's part of gpu-profile stacks. It takes one look in each round of the recording thread, so an
// answer holds up nothing else.
#pragma once

#include "core/collector/agent_link.hpp"
#include "core/collector/source_set.hpp"

namespace gpu_profile {

class LookAnswers {
 public:
  LookAnswers(AgentLink& agent, const Recorder& recorder, const SourceSet& sources,
              const DeviceWatch& devices)
      : agent_(agent), recorder_(recorder), sources_(sources), devices_(devices) {}

  // It fails only the answer, and never the recording.
  void round() noexcept;

  [[nodiscard]] bool is_answering() const { return request_.has_value(); }

  // Returns whether the agent knows which process this is.
  bool tell_identity();

 private:
  // Returns whether it could look.
  bool add_look();

  AgentLink& agent_;
  const Recorder& recorder_;
  const SourceSet& sources_;
  const DeviceWatch& devices_;
  Fields told_identity_;
  Deadline next_look_{0s};
  std::optional<Message> request_;
  int looks_taken_ = 0;
};

}  // namespace gpu_profile
