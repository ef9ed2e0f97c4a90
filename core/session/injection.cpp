#include "core/session/injection.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/session/placement_note.hpp"

namespace gpu_profile {
namespace {

// These make the libraries mark their calls. The second level adds those that launch nothing, and only there
// does cuBLAS mark cublasSgemm and the like.
constexpr auto library_variables = std::to_array<std::pair<const char*, const char*>>(
    {{"CUBLAS_NVTX_LEVEL", "2"}, {"CUBLASLT_NVTX_LEVEL", "1"}, {"CUDNN_NVTX_LEVEL", "1"}});

// Apptainer refuses to start if it cannot make a bind, and with --writable it cannot.
std::optional<std::string> apptainer_binds(const Settings& settings, const VariableLookup& current,
                                           std::span<const std::string> command) {
  const auto runtime = std::find_if(command.begin(), command.end(), [](const std::string& word) {
    return word.ends_with("apptainer") || word.ends_with("singularity");
  });
  if (std::find(command.begin(), command.end(), "--writable") != command.end() ||
      std::find(runtime, command.end(), "-w") != command.end())
    return std::nullopt;
  // Once the new name is set, Apptainer no longer reads the old one.
  std::vector<std::string> binds =
      split(current("APPTAINER_BIND").value_or(current("SINGULARITY_BIND").value_or("")), ',');
  for (const std::string_view file : {collector_file, sampler_file}) {
    const std::string ours = installed_file(file) + ":" + installed_file(file) + ":ro";
    if ((file == collector_file || settings.counters) &&
        std::find(binds.begin(), binds.end(), ours) == binds.end())
      binds.push_back(ours);
  }
  return join(binds, ",");
}

// A wrapper is added only for a program that is there, or a script that looks for it would be misled.
std::string with_wrappers(std::string path, const std::string& collector) {
  const std::vector<std::string> folders = split(path, ':');
  for (const std::string program : {"ssh", "ncu"}) {
    const std::string ours = collector.substr(0, collector.rfind('/')) + "/wrappers/" + program;
    const auto has_it = [&](const std::string& folder) {
      return ::access((folder + "/" + program).c_str(), X_OK) == 0;
    };
    const auto first = std::find_if(folders.begin(), folders.end(), has_it);
    if (first != folders.end() && *first != ours && has_it(ours)) path.insert(0, ours + ":");
  }
  return path;
}

}  // namespace

Fields injection_variables(const Session& session, const VariableLookup& current,
                           std::span<const std::string> command, const std::string& collector) {
  Fields variables;
  const auto set = [&](const char* name, const std::string& value) {
    variables[name] = variables[for_apptainer(name)] = value;
  };
  set(session_variable, encode_fields(to_fields(session)));
  set(cuda_injection_variable, collector);
  if (!nvtx_tool(current)) set(nvtx_injection_variable, collector);
  const Settings settings = parse_settings(session.options);
  for (const auto& [name, level] : library_variables) {
    if (settings.libraries && !nvtx_tool(current)) set(name, level);
  }
  if (const auto binds = settings.containers ? apptainer_binds(settings, current, command) : std::nullopt) {
    variables["APPTAINER_BIND"] = *binds;
  }
  if (const auto path = current("PATH")) variables["PATH"] = with_wrappers(*path, collector);
  return variables;
}

void expect_pyxis(Session& session, const VariableLookup& lookup) {
  // An option is in srun's variables in the first form, and in a batch script's in the second. Users set the
  // third.
  for (const char* name :
       {"_SLURM_SPANK_OPTION_pyxis_container_image", "_SLURM_SPANK_OPTION_pyxis_container_name",
        "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_image",
        "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_name", "PYXIS_CONTAINER_IMAGE",
        "PYXIS_CONTAINER_NAME"}) {
    if (!lookup(name) || parse_settings(session.options).containers) continue;
    std::string& extras = session.options[std::string(extras_option)];
    extras += extras.empty() ? "containers" : ",containers";
  }
}

void forget_inherited_profile() {
  if (const auto session = session_from_environment();
      session && parse_settings(session->options).libraries) {
    for (const auto& [name, level] : library_variables) {
      ::unsetenv(name);
      ::unsetenv(for_apptainer(name).c_str());
    }
  }
  for (const char* name : {session_variable, token_variable, placement_variable, cuda_injection_variable,
                           nvtx_injection_variable}) {
    const bool ours_alone = has_any(name, {"GPU_PROFILE"});
    for (const std::string& spelling : {std::string(name), for_apptainer(name)}) {
      if (ours_alone || environment_variable(spelling.c_str()).value_or("").ends_with(collector_file))
        ::unsetenv(spelling.c_str());
    }
  }
}

std::optional<std::string> injected_tool(const VariableLookup& lookup) {
  if (lookup("NSYS_PROFILING_SESSION_ID")) return "Nsight Systems";
  if (lookup("NV_COMPUTE_PROFILER_PERFWORKS_DIR")) return "Nsight Compute";
  const std::string library = lookup(cuda_injection_variable).value_or("");
  if (library.empty() || library.ends_with(collector_file)) return std::nullopt;
  return library;
}

std::optional<std::string> nvtx_tool(const VariableLookup& lookup) {
  const std::string library = lookup(nvtx_injection_variable).value_or("");
  if (library.empty() || library.ends_with(collector_file)) return std::nullopt;
  return library;
}

std::optional<std::string> why_ranges_are_lost(const VariableLookup& lookup) {
  if (injected_tool(lookup) || lookup(nvtx_injection_variable).value_or("").ends_with(collector_file))
    return std::nullopt;
  const std::string lead =
      std::string("NVTX ranges and NCCL's calls are not recorded: ") + nvtx_injection_variable;
  if (const auto tool = nvtx_tool(lookup))
    return lead + " sends them to " + *tool + ". Run the job again without that tool to get them.";
  return lead + " was taken out of the program's environment. Pass it on to get them.";
}

std::optional<std::string> rival_tool(const VariableLookup& lookup, std::span<const std::string> command) {
  if (auto injected = injected_tool(lookup)) return injected;
  // Only where a program can stand: "python train.py --name ncu" runs no profiler.
  if (command.empty()) return std::nullopt;
  const std::string program = command[0].substr(command[0].rfind('/') + 1);
  if (program == "nsys") return "Nsight Systems";
  if (program == "ncu") return "Nsight Compute";
  if (program == "nvprof" || program == "compute-sanitizer") return program;
  return std::nullopt;
}

std::string stepping_aside_for(const std::string& tool) {
  return "The program runs under " + tool +
         ", which cannot share the GPU's tracing, so gpu-profile stepped aside. "
         "Run the job again without it to get a profile.";
}

}  // namespace gpu_profile
