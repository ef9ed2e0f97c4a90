#include "spank/task_binding.hpp"

#include <cstring>

#include "core/base/self.hpp"
#include "core/placement/task.hpp"
#include "core/placement/user_binding.hpp"
#include "core/session/injection.hpp"
#include "core/session/placement_note.hpp"

namespace gpu_profile {
namespace {

// The tasks start together, and each reads the topology first.
constexpr Time meeting_patience = 5s;

// Never destroyed: a slurmstepd serves one step.
Meeting* meeting = nullptr;

// Empty if the binding is ours to choose.
std::string reason_to_yield(const Spank& spank, const Session& session) {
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
  const auto shares = meeting != nullptr
                          ? meeting->attend(task.local_id, share_of(task), Deadline(meeting_patience))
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
  note.left_alone = reason_to_yield(spank, session);
  if (note.left_alone.empty()) note.left_alone = plan.held_back;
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
  meeting = new Meeting(spank.item<uint32_t>(S_JOB_LOCAL_TASK_COUNT));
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
    if (meeting != nullptr) meeting->call_off();
  }
  note.cpus = allowed_cpus();
  for (const std::string& name : {std::string(placement_variable), for_apptainer(placement_variable)}) {
    spank.set_job_variable(name.c_str(), encode_fields(to_fields(note)));
  }
}

}  // namespace gpu_profile
