// How each process ended, from its own recording and from what its host's agent or supervisor saw.
#pragma once

#include "core/load/recordings.hpp"

namespace gpu_profile {

// `host_facts` are those of the agent and the supervisor. Unless `job_is_over`, a process whose recording
// was written moments ago counts as running.
Ending ending_of(const RecordingDescription& process, const Fields& host_facts, const CommonClock& clock,
                 bool job_is_over);

// By a signal, or with the exit code that a shell gives for that.
bool was_a_task_killed(const Fields& host_facts);

// For the processes that the agent saw record, and that are not among `recorded`.
std::optional<Problem> removed_recordings(const std::string& host, const Fields& host_facts,
                                          const std::vector<const RecordingDescription*>& recorded);

}  // namespace gpu_profile
