#include "spank/task_binding.hpp"

#include <cstring>

#include "core/base/self.hpp"
#include "core/placement/task.hpp"
#include "core/placement/user_binding.hpp"
#include "core/session/injection.hpp"
#include "core/session/placement_note.hpp"

namespace gpu_profile {
namespace {

// The tasks start together, but each reads the topology first. A task that never arrives delays the others'
// start by this long.
constexpr Time rendezvous_timeout = 5s;

// Never destroyed: a slurmstepd serves one step.
Rendezvous* rendezvous = nullptr;

// Says how the user binds the task already. Empty if the binding is ours to choose.
std::string users_own_binding(const Spank& spank, const Session& session) {
  if (session.user_binds_cpus) return "srun has --cpu-bind";
  if (const auto variable = binding_variable(spank.job_variables())) return *variable + " is set";
  if (const auto program = binding_program(spank.command())) return "it is started through " + *program;
  return {};
}

void place(const Spank& spank, const Session& session, PlacementNote& note) {
  const BindMode mode = parse_settings(session.options).bind;
  if (mode == BindMode::none) {
    note.left_alone = "--gpu-profile-bind is none";
    return;
  }
  const Topology topology;
  const Machine machine = topology.machine();
  const SlurmTask task{static_cast<size_t>(spank.item<int>(S_TASK_ID)), static_cast<size_t>(note.min_cpus),
                       note.cpus_before,
                       visible_gpus(read_driver_info(machine), spank.job_variable("CUDA_VISIBLE_DEVICES"))};
  const auto shares = rendezvous != nullptr
                          ? rendezvous->exchange(task.local_id, share_of(task), Deadline(rendezvous_timeout))
                          : std::nullopt;
  const auto placement = place_task(machine, task, shares, mode == BindMode::single);
  if (!placement) {
    note.left_alone = "hwloc found no GPU that it may use";
    return;
  }
  spank.set_job_variable(device_variable, mode == BindMode::single ? "0" : std::to_string(placement->device));
  if (mode == BindMode::single) spank.set_job_variable("CUDA_VISIBLE_DEVICES", placement->device_name);

  const TaskPlan& plan = placement->plan;
  note.allotted = placement->allotted;
  for (const size_t gpu : plan.gpus) note.gpus.push_back(machine.gpus[gpu].pci);
  note.left_alone = users_own_binding(spank, session);
  if (note.left_alone.empty()) note.left_alone = plan.why_not_moved;
  if (!note.left_alone.empty()) return;
  if (!set_allowed_cpus(0, plan.cpus)) {
    note.left_alone = "Linux refused CPUs " + format_ranges(plan.cpus) + ": " + std::strerror(errno);
    return;
  }
  // A task whose GPUs are near all of the memory is best served by allocating where it runs.
  const bool narrows = plan.numa.size() == 1 || plan.numa.size() < machine.memories.size();
  if (!session.user_binds_memory && narrows && topology.prefer_memory(plan.numa)) note.numa = plan.numa;
}

}  // namespace

void prepare_binding(const Spank& spank) {
  rendezvous = new Rendezvous(spank.item<uint32_t>(S_JOB_LOCAL_TASK_COUNT));
}

void bind_task(const Spank& spank, const Session& session) {
  PlacementNote note;
  note.host = host_name();
  note.task = spank.job_variable("SLURM_PROCID").value_or("");
  note.tasks = spank.job_variable("SLURM_STEP_NUM_TASKS").value_or("");
  note.allotted = note.cpus_before = allowed_cpus();
  note.min_cpus = std::max(static_cast<int>(spank.item<uint32_t>(S_STEP_CPUS_PER_TASK)), 1);
  note.host_tasks = static_cast<int>(spank.item<uint32_t>(S_JOB_LOCAL_TASK_COUNT));
  try {
    place(spank, session, note);
  } catch (const std::exception& error) {
    note.left_alone = error.what();
    if (rendezvous != nullptr) rendezvous->cancel();
  }
  note.cpus = allowed_cpus();
  for (const std::string& name : {std::string(placement_variable), for_apptainer(placement_variable)}) {
    spank.set_job_variable(name.c_str(), encode_fields(to_fields(note)));
  }
}

}  // namespace gpu_profile
