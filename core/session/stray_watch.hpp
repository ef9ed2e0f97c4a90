// Looks for the job's processes on this host that have loaded CUDA where the collector cannot
// follow, and works out why. Such a process leaves no other trace.
#pragma once

#include <optional>
#include <string>

#include "core/session/session.hpp"

namespace gpu_profile {

class StrayWatch {
 public:
  struct Cause {
    const char* kind;  // of the problem
    std::string text;
  };

  explicit StrayWatch(const Session& session) : session_(session) {}

  // Looks through /proc when it is time to, which it is ever more rarely. Returns a cause at most once.
  std::optional<Cause> look();

 private:
  const Session& session_;
  Time period_ = 100ms;
  Deadline next_look_{100ms};
};

}  // namespace gpu_profile
