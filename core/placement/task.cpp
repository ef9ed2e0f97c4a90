#include "core/placement/task.hpp"

#include "core/os/text.hpp"

namespace gpu_profile {
namespace {

// Of a mask like "0x00F0"; empty if it is none.
CpuList parse_mask(std::string_view mask) {
  if (mask.starts_with("0x")) mask.remove_prefix(2);
  CpuList cpus;
  for (int first = 0; !mask.empty(); first += 4, mask.remove_suffix(1)) {
    unsigned digit = 0;
    if (std::from_chars(&mask.back(), &mask.back() + 1, digit, 16).ec != std::errc()) return {};
    for (int bit = 0; bit < 4; ++bit) {
      if ((digit >> bit & 1) != 0) cpus.push_back(first + bit);
    }
  }
  return cpus;
}

// The masks of all local tasks, if Slurm bound them and this task's is what it really has.
std::vector<CpuList> slurm_masks(const SlurmTask& task) {
  const std::vector<std::string> masks = split(task.variable("SLURM_CPU_BIND_LIST").value_or(""), ',');
  if (!task.variable("SLURM_CPU_BIND_TYPE").value_or("").starts_with("mask_cpu") || masks.empty()) return {};
  std::vector<CpuList> all;
  for (size_t other = 0; other < task.local_count; ++other)
    all.push_back(parse_mask(masks[other % masks.size()]));
  return all[task.local_id] == task.cpus ? all : std::vector<CpuList>();
}

bool has_own_gpus(const SlurmTask& task) {
  const std::string binding = task.variable("SLURMD_TRES_BIND").value_or("");
  return binding.find("gpu:") != std::string::npos && binding.find("none") == std::string::npos;
}

// A task is told only its own GPUs. It takes the others' to be dealt out in equal runs, as Slurm does.
std::vector<GpuList> guess_task_gpus(const Machine& machine, const SlurmTask& task, const GpuList& own) {
  GpuList step;
  for (const int gpu : parse_ranges(task.step_gpus).value_or(std::vector<int>())) {
    if (static_cast<size_t>(gpu) < machine.gpus.size()) step.push_back(static_cast<size_t>(gpu));
  }
  if (step.size() < own.size()) step = own;
  const size_t runs = step.size() / own.size();
  std::vector<GpuList> all;
  for (size_t other = 0; other < task.local_count; ++other) {
    const size_t run = runs >= task.local_count ? other : other * runs / task.local_count;
    const auto first = step.begin() + static_cast<ptrdiff_t>(run * own.size());
    all.emplace_back(first, first + static_cast<ptrdiff_t>(own.size()));
  }
  if (const auto twin = std::find(all.begin(), all.end(), own);
      twin != all.end() && all[task.local_id] != own) {
    *twin = all[task.local_id];
  }
  all[task.local_id] = own;
  return all;
}

}  // namespace

std::optional<TaskPlacement> place_task(const Machine& machine, const std::vector<DriverInfo>& driver,
                                        const SlurmTask& task, bool one_gpu_each) {
  const std::vector<VisibleGpu> visible = visible_gpus(driver, task.variable("CUDA_VISIBLE_DEVICES"));
  if (visible.empty() || task.local_id >= task.local_count) return std::nullopt;

  Allotment allotment{.tasks = task.local_count,
                      .cpus_per_task = task.cpus_per_task,
                      .cpus = task.cpus,
                      .gpus = {},
                      .task_cpus = slurm_masks(task),
                      .task_gpus = {},
                      .one_gpu_each = one_gpu_each};
  for (const CpuList& mask : allotment.task_cpus) allotment.cpus = either(allotment.cpus, mask);
  TaskPlacement placement{
      allotment.cpus, {{}, task.cpus, {}}, has_own_gpus(task) ? 0 : task.local_id % visible.size(), {}};

  const bool places_known =
      std::all_of(visible.begin(), visible.end(), [](const VisibleGpu& one) { return one.gpu; });
  if (places_known) {
    for (const VisibleGpu& one : visible) allotment.gpus.push_back(*one.gpu);
    if (has_own_gpus(task)) allotment.task_gpus = guess_task_gpus(machine, task, allotment.gpus);
    placement.plan = plan_placement(machine, allotment)[task.local_id];
    // MIG instances of one GPU have the same place, and the task keeps the one that is its turn.
    if (allotment.gpus[placement.device] != placement.plan.gpus[0]) {
      const auto found = std::find(allotment.gpus.begin(), allotment.gpus.end(), placement.plan.gpus[0]);
      placement.device = static_cast<size_t>(found - allotment.gpus.begin());
    }
  }
  placement.device_name = visible[placement.device].name;
  return placement;
}

}  // namespace gpu_profile
