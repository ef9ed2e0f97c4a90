// Names a stack that the watch has sampled, and says what it does.
#pragma once

#include "core/analysis/host/lines/activity.hpp"
#include "core/analysis/host/lines/place.hpp"
#include "core/session/pulse.hpp"

namespace gpu_profile {

struct WatchedLine {
  Place place;  // without words if the stack is empty, and without `where` if no frame is the user's
  StackKind kind;
  bool waits = false;  // its frames show a wait for the GPU or for other ranks
};

WatchedLine watched_line(const PulsedStack& sampled, const UserCode& user_code);

}  // namespace gpu_profile
