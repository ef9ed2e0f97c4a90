// What an agent or a supervisor sees of how processes, tasks and the job end. As fields, these are values of
// facts, and so part of the recording format. Times are on the host's monotonic clock, and a status is one
// from waitpid.
#pragma once

#include <optional>

#include "core/base/fields.hpp"

namespace gpu_profile {

// Of a process that has a recording.
struct ProcessEnd {
  int pid = 0;
  std::optional<Time> at;  // when its collector hung up or, if it is `running`, when it was last seen
  std::optional<int> status;
  bool running = false;
  bool out_of_memory = false;      // the kernel killed a process of its cgroup just then
  bool execs = false;              // it lived on without its collector
  bool unwritable = false;         // its recording could not be written to the end
  std::optional<Time> stopped_at;  // by a signal, and it has not been continued
};

// Of a Slurm task, a batch script or the command of `gpu-profile run`.
struct TaskEnd {
  std::string task;  // its number, or fact::script
  int pid = 0;
  int status = 0;
};

// Slurm has sent SIGTERM to all of the job.
struct JobEnd {
  Time at{0};
  bool by_time_limit = false;

  void serialize(auto& archive) { archive(at, by_time_limit); }
};

Fields to_fields(const ProcessEnd& end);
Fields to_fields(const TaskEnd& end);
Fields to_fields(const JobEnd& end);
ProcessEnd to_process_end(const Fields& fields);
TaskEnd to_task_end(const Fields& fields);
JobEnd to_job_end(const Fields& fields);

// The fact for a task that has failed; none for another.
Fields task_end_facts(const TaskEnd& end);

}  // namespace gpu_profile
