#include "core/supervisor/agent_commands.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/session/unasked.hpp"

namespace gpu_profile {
namespace {

// The one that the build found, which goes with our libraries; else whichever is on PATH.
std::string program(const std::string& configured) {
  return ::access(configured.c_str(), X_OK) == 0 ? configured : configured.substr(configured.rfind('/') + 1);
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
  return environment;
}

// Our steps take no resources from the job, so the job's own steps start when and where they would have.
const std::vector<std::string> step_options{own_step_option, "--overlap",       "--gres=none",
                                            "--mem=0",       "--cpu-bind=none", "--chdir=/"};

// One task of `program` on each node. The parts of a heterogeneous step stand between colons.
void add_task_on_each(std::vector<std::string>& words, const std::vector<NodeSet>& parts,
                      const std::vector<std::string>& program) {
  for (const NodeSet& nodes : parts) {
    const std::string count = std::to_string(nodes.count);
    if (&nodes != parts.data()) words.emplace_back(":");
    if (nodes.het_group) words.push_back("--het-group=" + std::to_string(*nodes.het_group));
    words.insert(words.end(), {"--nodelist=" + nodes.names, "--nodes=" + count, "--ntasks=" + count,
                               "--ntasks-per-node=1"});
    words.insert(words.end(), step_options.begin(), step_options.end());
    words.insert(words.end(), program.begin(), program.end());
  }
}

Command with_srun(const Request& request) {
  Command command{
      {program(SRUN_PATH), "--jobid=" + request.session.job, "--mpi=pmix", "--quiet", "--kill-on-bad-exit=1"},
      agent_environment(request)};
  std::vector<std::string>& words = command.words;
  // In one component of a heterogeneous job, Slurm 24.11 gives no input at all to a task that is named.
  if (request.nodes.size() > 1 || !request.nodes[0].het_group) words.emplace_back("--input=0");
  add_task_on_each(words, request.nodes, {installed_file(agent_file)});
  return command;
}

Command with_mpirun(const Request& request) {
  const NodeSet& nodes = request.nodes[0];
  // Else mpirun's srun may make a job of its own, or take any of this job's nodes.
  const std::string options =
      fmt::format("--jobid={} --nodelist={} {}", request.session.job, nodes.names, join(step_options, " "));
  Command command{{program(MPIRUN_PATH), "--allow-run-as-root", "--bind-to", "none", "--map-by", "node",
                   "--wdir", "/", "-n", std::to_string(nodes.count), "--mca", "plm", "slurm", "--mca",
                   "plm_slurm_args", options, installed_file(agent_file)},
                  agent_environment(request)};
  command.environment.insert({{"SLURM_JOBID", request.session.job},
                              {"SLURM_NODELIST", nodes.names},
                              {"SLURM_TASKS_PER_NODE", fmt::format("1(x{})", nodes.count)}});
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
  Environment environment{{"PATH", srun.substr(0, srun.rfind('/')) + ":/usr/bin:/bin"}};
  for (const char* name : {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "HOME", "USER", "LOGNAME"}) {
    if (const auto value = environment_variable(name)) environment[name] = *value;
  }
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
  words.insert(words.end(), step_options.begin(), step_options.end());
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

std::vector<Command> agent_commands(const Request& request) {
  if (request.nodes.empty()) return {on_this_host(request)};
  if (request.nodes[0].het_group) return {with_srun(request)};
  return {with_srun(request), with_mpirun(request)};
}

}  // namespace gpu_profile
