#include "core/supervisor/agent_commands.hpp"

#include <slurm/slurm_version.h>
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/session/unasked.hpp"
#include "core/supervisor/agent_network.hpp"

namespace gpu_profile {
namespace {

// The one that the build found, which goes with our libraries; else whichever is on PATH.
std::string program(const std::string& configured) {
  return ::access(configured.c_str(), X_OK) == 0 ? configured : configured.substr(configured.rfind('/') + 1);
}

int agent_count(const Request& request) {
  int count = 0;
  for (const NodeSet& nodes : request.nodes) count += nodes.count;
  return std::max(count, 1);
}

// The job's MPI variables and library path may be for another MPI.
Environment agent_environment(const Request& request) {
  // TCP takes none of the fabric's contexts from the job, and starts fastest. The agents yield the CPU
  // by themselves, so MPI must not.
  Environment environment{{"OMPI_MCA_pml", "ob1"},
                          {"OMPI_MCA_btl", "tcp,self"},
                          {"OMPI_MCA_osc", "^ucx,rdma,portals4"},
                          {"OMPI_MCA_mtl", "^psm,psm2,ofi"},
                          {"OMPI_MCA_mpi_yield_when_idle", "0"},
                          {"HWLOC_COMPONENTS", "-gl,-opencl,-cuda,-nvml"},
                          {"HWLOC_PLUGINS_PATH", "/nonexistent"}};
  environment.merge(plain_slurm_environment());
  for (const auto& [name, value] : request.agent_environment) environment[name] = value;
  environment[session_variable] = encode_fields(to_fields(request.session));
  environment[tasks_variable] = encode_fields(request.tasks);
  environment[agent_count_variable] = std::to_string(agent_count(request));
  if (!request.nodes.empty()) leave_network_to_nodes(request.nodes, environment);
  return environment;
}

// Our steps take no resources from the job, so the job's own steps start when and where they would have.
const std::vector<std::string> step_options{own_step_option, "--overlap",       "--gres=none",
                                            "--mem=0",       "--cpu-bind=none", "--chdir=/"};

// On Slingshot, a step of several nodes would take one of the job's few virtual networks, and a share of each
// network card. Before Slurm 23.02.1, its plugin refuses a step that has this option; the others ignore it.
const std::string without_slingshot = "--network=no_vni";
constexpr bool all_take_that_option = SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 1);

std::vector<std::string> options_of_any_step() {
  std::vector<std::string> options = step_options;
  if (all_take_that_option) options.push_back(without_slingshot);
  return options;
}

// One task on each node, with `more` after the options of each part. The parts of a heterogeneous step stand
// between colons, and one that names no program runs that of the next.
void add_task_on_each(std::vector<std::string>& words, const std::vector<NodeSet>& parts,
                      const std::vector<std::string>& more) {
  const std::vector<std::string> options = options_of_any_step();
  for (const NodeSet& nodes : parts) {
    const std::string count = std::to_string(nodes.count);
    if (&nodes != parts.data()) words.emplace_back(":");
    if (nodes.het_group) words.push_back("--het-group=" + std::to_string(*nodes.het_group));
    words.insert(words.end(), {"--nodelist=" + nodes.names, "--nodes=" + count, "--ntasks=" + count,
                               "--ntasks-per-node=1"});
    words.insert(words.end(), options.begin(), options.end());
    words.insert(words.end(), more.begin(), more.end());
  }
}

Command with_srun(const Request& request, std::vector<std::string> options) {
  Command command{
      {program(SRUN_PATH), "--jobid=" + request.session.job, "--mpi=pmix", "--quiet", "--kill-on-bad-exit=1"},
      agent_environment(request)};
  std::vector<std::string>& words = command.words;
  // In one component of a heterogeneous job, Slurm 24.11 gives no input at all to a task that is named.
  if (request.nodes.size() > 1 || !request.nodes[0].het_group) words.emplace_back("--input=0");
  options.push_back(installed_file(agent_file));
  add_task_on_each(words, request.nodes, options);
  return command;
}

// mpirun starts its daemons with srun. Our options for that end with a program, so the options that mpirun
// adds become that program's arguments, and the step is just like that of with_srun.
Command with_mpirun(const Request& request, const std::vector<std::string>& options) {
  std::vector<std::string> step{"--jobid=" + request.session.job}, names;
  add_task_on_each(step, request.nodes, options);
  // mpirun splits these words at spaces, which the agent's path may have.
  step.insert(step.end(), {std::string(agent_file), daemon_argument});
  for (const NodeSet& nodes : request.nodes) names.push_back(nodes.names);
  const std::string count = std::to_string(agent_count(request)), agent = installed_file(agent_file);

  Command command{{agent, launcher_argument, program(MPIRUN_PATH), "--allow-run-as-root", "--bind-to", "none",
                   "--map-by", "node", "--wdir", "/", "-n", count, "--mca", "plm", "slurm", "--mca",
                   "plm_slurm_args", join(step, " "), agent},
                  agent_environment(request)};
  Environment& environment = command.environment;
  environment["PATH"] = agent.substr(0, agent.rfind('/')) + ":" + environment["PATH"];
  // Else the agent of mpirun's own node would be mpirun's child, and not in the step.
  for (const std::string prefix : {"OMPI_MCA_", "PRTE_MCA_"})
    environment[prefix + "ras_base_launch_orted_on_hn"] = "1";
  environment.insert({{"SLURM_JOBID", request.session.job},
                      {"SLURM_NODELIST", join(names, ",")},
                      {"SLURM_TASKS_PER_NODE", "1(x" + count + ")"}});
  choose_network_of_mpirun(request.nodes, environment);
  return command;
}

Command on_this_host(const Request& request) {
  Command command{{installed_file(agent_file)}, agent_environment(request)};
  // An MPI world of one, with no daemon and no network.
  command.environment["OMPI_MCA_ess_singleton_isolated"] = "1";
  command.environment["OMPI_MCA_btl"] = "self";
  return command;
}

}  // namespace

Environment plain_slurm_environment() {
  const std::string srun = SRUN_PATH;
  Environment environment = variables_to_reach_slurm(environment_variable);
  environment["PATH"] = srun.substr(0, srun.rfind('/')) + ":/usr/bin:/bin";
  return environment;
}

std::string slurm_program(const std::string& name) {
  const std::string srun = SRUN_PATH;
  return program(srun.substr(0, srun.rfind('/') + 1) + name);
}

std::vector<std::string> control_step(const std::string& job, const std::string& node,
                                      const std::vector<std::string>& arguments) {
  std::vector<std::string> words{program(SRUN_PATH),   "--jobid=" + job, "--quiet",   "--mpi=none",
                                 "--nodelist=" + node, "--nodes=1",      "--ntasks=1"};
  for (std::string& option : options_of_any_step()) words.push_back(std::move(option));
  words.insert(words.end(), {"--job-name=gpu-profile-control", installed_file(supervisor_file)});
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Command trial_step(const std::string& job, const std::vector<NodeSet>& nodes, const std::string& output) {
  Command command{{program(SRUN_PATH), "--jobid=" + job, "--mpi=none", "--gpu-profile-output=" + output},
                  plain_slurm_environment()};
  add_task_on_each(command.words, nodes, {"--job-name=gpu-profile-doctor", "true"});
  return command;
}

std::deque<std::function<Command()>> agent_commands(const Request& request) {
  if (request.nodes.empty()) return {[=] { return on_this_host(request); }};
  const auto options = all_take_that_option ? std::vector<std::string>() : std::vector{without_slingshot};
  std::deque<std::function<Command()>> commands{[=] { return with_srun(request, options); },
                                                [=] { return with_mpirun(request, options); }};
  if (!all_take_that_option) commands.emplace_back([=] { return with_srun(request, {}); });
  return commands;
}

}  // namespace gpu_profile
