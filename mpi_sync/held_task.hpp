// The hook of a node's last task. The step cannot end until this is destroyed.
#pragma once

#include <functional>
#include <thread>

#include "core/base/descriptor.hpp"

namespace gpu_profile {

class HeldTask {
 public:
  // An agent that is stuck, as on a stalled disk, cannot let the task go. So a thread keeps asking
  // `agent_has_moved`, and does it if that stays false.
  HeldTask(Descriptor hook, std::function<bool()> agent_has_moved);

 private:
  Descriptor hook_;
  std::jthread guard_;
};

}  // namespace gpu_profile
