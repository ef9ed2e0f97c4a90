#include "core/collector/gpu_follower.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/placement/cpu_list.hpp"
#include "core/placement/user_binding.hpp"

namespace gpu_profile {
namespace {

std::atomic<bool> memory_preference_is_stale{false};

// How many processes share the task's CPUs.
size_t workers_in_task(const PlacementNote& task) {
  if (environment_variable("SLURM_TASK_PID") == std::to_string(::getpid())) return 1;
  for (const char* name : {"LOCAL_WORLD_SIZE", "LOCAL_SIZE"}) {
    if (const auto count = parse_number<size_t>(environment_variable(name).value_or(""))) return *count;
  }
  return task.gpus.size();
}

// Where a process goes if its task's CPUs are far from its GPUs. It cannot know where other tasks'
// processes go, so it takes only CPUs that it would have shared with them anyway.
CpuList beyond_task(const PlacementNote& task, const CpuList& near) {
  if (task.cpus_before != task.allotted) return {};
  const CpuList target = both(near, task.allotted);
  const bool fits_all =
      task.host_tasks == 1 || std::ssize(target) >= int64_t{task.host_tasks} * task.min_cpus;
  return fits_all ? target : task.allotted;
}

}  // namespace

GpuFollower::GpuFollower(const Session& session)
    : cpus_(allowed_cpus(::getpid())),
      task_(to_placement_note(decode_fields(environment_variable(placement_variable).value_or("")))) {
  if (task_.host != host_name()) {
    // Started by ssh or mpirun, past the plugin: what it has now is all that it may use.
    task_ = {};
    task_.allotted = task_.cpus = cpus_;
    if (environment_variable("SLURM_STEP_ID"))
      task_.min_cpus =
          parse_number<int>(environment_variable("SLURM_CPUS_PER_TASK").value_or("")).value_or(1);
  }
  const size_t workers = std::max<size_t>(workers_in_task(task_), 1);
  min_cpus_ = std::max<size_t>(static_cast<size_t>(task_.min_cpus) / workers, 1);
  enabled_ = parse_settings(session.options).bind != BindMode::none && !session.user_binds_cpus &&
             task_.left_alone.empty() && cpus_ == task_.cpus && !binding_variable(environment_variable);
}

std::optional<std::vector<int>> GpuFollower::follow(const std::vector<recording::Device>& in_use) {
  if (!enabled_) return std::nullopt;
  CpuList near;
  for (const recording::Device& device : in_use)
    near = either(near, parse_ranges(device.near_cpus).value_or(CpuList()));
  if (near.empty()) return std::nullopt;

  // Its part of the task's own CPUs if that will do, since other tasks have the rest.
  CpuList target = both(near, task_.cpus);
  const bool leaves_task = target.size() < min_cpus_;
  if (leaves_task) target = beyond_task(task_, near);
  if (target.size() < min_cpus_ || target == cpus_) return std::nullopt;

  // Twice, for the threads that were started meanwhile by ones that had not moved yet.
  for (int pass = 0; pass < 2; ++pass) {
    for (const std::string& name : names_in_folder("/proc/self/task")) {
      const auto thread = parse_number<int>(name);
      if (thread && allowed_cpus(*thread) == cpus_) set_allowed_cpus(*thread, target);
    }
  }
  cpus_ = target;
  if (leaves_task && !task_.numa.empty()) memory_preference_is_stale = true;
  return allowed_cpus(::getpid());
}

void drop_stale_memory_preference() {
  if (memory_preference_is_stale) ::syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
}

}  // namespace gpu_profile
