// Tells when the process reads or writes much, as it does for a checkpoint.
#pragma once

#include <map>
#include <optional>

#include "core/base/clock.hpp"

namespace gpu_profile {

class MovedData {
 public:
  // For the recording thread, whose own reading and writing it leaves out. It looks once a second, and at the
  // main thread's children only `with_children`. Returns when data last moved.
  std::optional<Time> look(Time now, bool with_children);

 private:
  Time looked_ = -never;
  std::map<int, uint64_t> totals_;  // by process; 0 is this one
  std::optional<Time> moved_;
};

}  // namespace gpu_profile
