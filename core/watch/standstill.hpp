// Who waits for whom among processes that make no progress, and how to say that.
#pragma once

#include "core/analysis/stacks_now/job_stacks.hpp"
#include "core/watch/members.hpp"

namespace gpu_profile {

struct Standstill {
  struct Process {
    WatchedId id;
    const Member* member = nullptr;
    const StackGroup* group = nullptr;  // null if it has not been looked at
    std::string object{};
    bool is_silent = false;  // its node's agent does not answer

    [[nodiscard]] Motion motion() const;
    [[nodiscard]] const Standing& standing() const;
  };
  // A collective that some have entered and others have not, or not alike.
  struct Call {
    uint64_t number = 0;       // in its communicator, from 1
    std::string name;          // empty if those that entered it have gone on to others
    std::string later_name{};  // of such another
    WatchedIds entered{}, missing{};
    std::map<std::string, WatchedIds> differing{};  // by their call, if all have entered, but not the same
    bool is_of_mpi = false;
  };

  std::vector<Process> processes;  // with those that have ended while the others wait for them
  WatchedIds waiting;              // in a collective, or for their GPU
  WatchedIds suspects;             // none if all wait, and none has fallen behind
  std::optional<Call> call;
};

// It points into its arguments.
Standstill find_standstill(const WatchedIds& quiet, const Members& members, const JobStacks& stacks);

Alert hang_alert(const Standstill& standstill, const Members& members, Time length);

}  // namespace gpu_profile
