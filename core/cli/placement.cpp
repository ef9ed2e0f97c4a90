// gpu-profile placement
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/options/options.hpp"
#include "core/placement/visible_gpus.hpp"
#include "core/report/json.hpp"
#include "core/report/tables.hpp"

namespace gpu_profile {
namespace {

// hwloc trusts its XML, and crashes on a file that was edited and lacks an attribute.
Machine machine_in_file(const std::string& path) {
  const std::string refusal = path + " is not a topology; make one with 'lstopo FILE.xml'";
  static std::string crash_message;
  crash_message = "gpu-profile: " + printable(refusal) + "\n";
  const auto refuse = [](int /*signal*/) {
    write_all(STDERR_FILENO, crash_message);
    ::_exit(1);
  };
  for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, refuse);
  Machine machine = Topology(path).machine();
  for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, SIG_DFL);
  if (machine.cores.empty()) throw std::runtime_error(refusal);
  return machine;
}

CpuList allotted_cpus(const Machine& machine, const PlacementArguments& arguments) {
  if (!arguments.cpus) return arguments.topology ? machine.cpus() : both(machine.cpus(), allowed_cpus());
  CpuList cpus = list_option("--cpus", *arguments.cpus);
  if (const CpuList unknown = without(cpus, machine.cpus()); !unknown.empty()) {
    throw UsageError("--cpus names " + format_ranges(unknown) + ", but the machine has " +
                     format_ranges(machine.cpus()));
  }
  return cpus;
}

GpuList allotted_gpus(const Machine& machine, const PlacementArguments& arguments) {
  GpuList gpus;
  if (arguments.gpus) {
    for (const int gpu : list_option("--gpus", *arguments.gpus)) gpus.push_back(static_cast<size_t>(gpu));
    if (gpus.back() < machine.gpus.size()) return gpus;
    throw UsageError("--gpus counts from 0 in PCI order, and the machine has " +
                     std::to_string(machine.gpus.size()));
  }
  const bool is_here = !arguments.topology;
  for (const VisibleGpu& visible :
       visible_gpus(is_here ? read_driver_info(machine) : std::vector<DriverInfo>(machine.gpus.size()),
                    is_here ? environment_variable("CUDA_VISIBLE_DEVICES") : std::nullopt)) {
    if (visible.gpu) gpus.push_back(*visible.gpu);
  }
  return gpus;
}

Table tasks_table(const Machine& machine, const std::vector<TaskPlan>& plan) {
  const auto addresses = [&](const TaskPlan& task) {
    std::vector<std::string> gpus;
    for (const size_t gpu : task.gpus) gpus.push_back(machine.gpus[gpu].pci);
    return gpus;
  };
  TableOf table("tasks", plan);
  table.column("task", "task", Unit::id, [&](const TaskPlan& task) { return &task - plan.data(); });
  table.column("gpus", "GPUs", Unit::text, addresses).in_text_as([&](const TaskPlan& task) {
    return task.gpus.empty() ? "none" : join(addresses(task), " ");
  });
  table.column("cpus", "CPUs", Unit::text, &TaskPlan::cpus).in_text_as([](const TaskPlan& task) {
    return format_ranges(task.cpus);
  });
  table.column("numa", "NUMA", Unit::text, &TaskPlan::numa).in_text_as([](const TaskPlan& task) {
    return format_ranges(task.numa);
  });
  table.in_json = true;
  table.text = {{.title = "", .order = {"task", "NUMA", "CPUs", "GPUs"}}};
  return table;
}

}  // namespace

void placement_command(const PlacementArguments& arguments) {
  const std::string mode = lower_case(trim(arguments.bind));
  if (mode != "near" && mode != "single")
    throw UsageError("--bind=" + arguments.bind + " is not valid: it accepts near or single");
  const Machine machine =
      arguments.topology ? machine_in_file(*arguments.topology) : Topology(std::nullopt).machine();
  Allotment allotment;
  allotment.tasks = arguments.tasks;
  allotment.cpus_per_task = arguments.cpus_per_task;
  allotment.cpus = allotted_cpus(machine, arguments);
  allotment.gpus = allotted_gpus(machine, arguments);
  allotment.one_gpu_each = mode == "single";
  if (allotment.gpus.empty()) tell_user("no NVIDIA GPU was found, so the tasks would be left as they are");
  const std::vector<TaskPlan> plan = plan_placement(machine, allotment);
  for (size_t task = 0; task < plan.size(); ++task) {
    if (!plan[task].why_not_moved.empty())
      tell_user("task " + std::to_string(task) + " would be left as it is: " + plan[task].why_not_moved);
  }
  const Table tasks = tasks_table(machine, plan);
  print(arguments.json ? json_text(Json::object(), {tasks}) : table_text(tasks));
}

}  // namespace gpu_profile
