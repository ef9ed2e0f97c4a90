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
  // The first looks come quickly, so that a short job is seen too.
  static constexpr Time first_period = 100ms;

  const Session& session_;
  Time period_ = first_period;
  Deadline next_look_{first_period};
};

}  // namespace gpu_profile
