#include "core/placement/user_binding.hpp"

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// "--cpu-bind=verbose" only asks to be told.
bool chooses_binding(const std::string& value) {
  for (const std::string& word : split(lower_case(value), ',')) {
    if (word != "v" && word != "verbose" && word != "q" && word != "quiet") return true;
  }
  return false;
}

// `stem` is "cpu" or "mem". srun accepts any abbreviation that is not ambiguous, and an underscore.
bool option_binds(std::span<const std::string> arguments, const std::string& stem) {
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string& argument = arguments[at];
    if (!argument.starts_with("--" + stem + "-b") && !argument.starts_with("--" + stem + "_b")) continue;
    const size_t equals = argument.find('=');
    if (equals != std::string::npos && chooses_binding(argument.substr(equals + 1))) return true;
    if (equals == std::string::npos && at + 1 < arguments.size() && chooses_binding(arguments[at + 1]))
      return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> binding_variable(const VariableLookup& lookup) {
  for (const char* name :
       {"OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "OMPI_MCA_orte_bound_at_launch",
        "OMPI_MCA_hwloc_base_binding_policy", "I_MPI_PIN_INFO"}) {
    const std::string value = lower_case(lookup(name).value_or(""));
    if (!value.empty() && value != "false" && value != "disabled") return name;
  }
  return std::nullopt;
}

std::optional<std::string> binding_program(std::span<const std::string> command) {
  for (const std::string& argument : command) {
    // Also inside the one argument of "sh -c".
    for (const std::string& word : split(argument, ' ')) {
      const std::string program = word.substr(word.rfind('/') + 1);
      for (const char* binder :
           {"numactl", "taskset", "hwloc-bind", "likwid-pin", "mpirun", "mpiexec", "orted"}) {
        if (program == binder) return program;
      }
    }
  }
  return std::nullopt;
}

SrunBinding srun_binding(std::span<const std::string> srun_arguments, const VariableLookup& lookup) {
  return {option_binds(srun_arguments, "cpu") || chooses_binding(lookup("SLURM_CPU_BIND").value_or("")),
          option_binds(srun_arguments, "mem") || chooses_binding(lookup("SLURM_MEM_BIND").value_or(""))};
}

}  // namespace gpu_profile
