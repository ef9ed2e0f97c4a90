// gpu-profile doctor
#include "core/cli/doctor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/self.hpp"
#include "core/cli/commands.hpp"
#include "core/model/wording.hpp"
#include "core/placement/machine.hpp"
#include "core/recording/folder.hpp"
#include "core/recording/ticks.hpp"
#include "core/report/text_grid.hpp"
#include "core/session/injection.hpp"
#include "core/vendor/cupti_library.hpp"
#include "core/vendor/problem.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

Check check_installation() {
  for (const std::string_view name : {collector_file, agent_file, supervisor_file, sampler_file}) {
    if (::access(installed_file(name).c_str(), R_OK) != 0) {
      return {CheckStatus::fail,
              installed_file(name) + " is missing. Install gpu-profile at the same path on every node."};
    }
  }
  if (!VendorLibrary::load(installed_file(collector_file))) {
    return {CheckStatus::fail,
            installed_file(collector_file) + " does not load here. Build it for this system."};
  }
  return {CheckStatus::ok, "gpu-profile " PACKAGE_VERSION " is installed, and its collector loads"};
}

Check check_cupti() {
  const auto driver = VendorLibrary::load("libcuda.so.1");
  int (*get_version)(int*) = nullptr;
  int version = 0;
  if (!driver || !driver->bind("cuDriverGetVersion", get_version) || get_version(&version) != 0) {
    return {CheckStatus::note,
            "This host has no CUDA driver. To check one that has: srun --gpus=1 gpu-profile doctor"};
  }
  try {
    return {CheckStatus::ok,
            fmt::format("The driver serves CUDA {}.{}. A program that brings no CUPTI gets {}",
                        version / 1000, version % 1000 / 10, load_cupti(version).path)};
  } catch (const CollectorProblem& problem) {
    return {CheckStatus::fail,
            std::string(problem.what()) + " PyTorch and JAX bring their own, and are not affected."};
  }
}

Check check_topology() {
  const Machine machine = Topology().machine();
  if (machine.gpus.empty())
    return {CheckStatus::note, "hwloc finds no NVIDIA GPU on this host, so no task would be bound here."};
  const bool placed = std::any_of(machine.gpus.begin(), machine.gpus.end(),
                                  [&](const auto& gpu) { return gpu.near != machine.cpus(); });
  if (placed || machine.memories.size() <= 1) {
    return {CheckStatus::ok, fmt::format("hwloc finds {} and {}", counted(machine.gpus.size(), "GPU"),
                                         counted(machine.memories.size(), "NUMA node"))};
  }
  return {
      CheckStatus::note,
      "The firmware does not say which CPUs are near the GPUs, so binding cannot help. In a virtual machine, "
      "pass the NUMA topology through."};
}

Check check_clock() {
  choose_tick_source();
  if (ticks_are_tsc) return {CheckStatus::ok, "The time stamp counter is steady"};
  return {CheckStatus::note,
          "The kernel does not trust the time stamp counter here, so each record costs a little more."};
}

Check check_counters() {
  const std::string parameters = read_small_file("/proc/driver/nvidia/params");
  if (parameters.empty()) return {CheckStatus::note, "No driver here says who may read hardware counters."};
  if (!has_any(parameters, {"RmProfilingAdminOnly: 1"}))
    return {CheckStatus::ok, "Every user may read hardware counters"};
  return {
      CheckStatus::note,
      "Only administrators may read hardware counters, so the counters extra gives just clocks, power and "
      "traffic. To allow them, load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0."};
}

Check check_folder() {
  const std::string here = std::filesystem::current_path();
  if (const auto cause = recording::why_unclaimable(here + "/gpu-profile-JOB")) {
    return {CheckStatus::fail,
            capitalised(*cause) + ". Run jobs from another folder, or give --gpu-profile-output."};
  }
  return {CheckStatus::ok, "Profiles can be written to " + here};
}

Check check_other_tools() {
  if (const auto tool = injected_tool(environment_variable)) {
    return {CheckStatus::fail, "The environment injects " + *tool +
                                   " into CUDA, and gpu-profile would step aside. Unset " +
                                   cuda_injection_variable + "."};
  }
  if (const auto tool = nvtx_tool(environment_variable)) {
    return {CheckStatus::fail, "The environment injects " + *tool +
                                   " into NVTX, so profiles would lack the ranges and NCCL's calls. Unset " +
                                   nvtx_injection_variable + "."};
  }
  return {CheckStatus::ok, "No other tool is injected into CUDA"};
}

std::vector<Check> check_containers() {
  std::vector<Check> checks;
  const std::string folder = std::filesystem::path(installed_file(collector_file)).parent_path();
  if (const CommandOutput settings = output_of({{"apptainer", "buildcfg"}, own_environment()});
      settings.succeeded) {
    std::string path;
    for (const std::string& line : split(settings.text, '\n')) {
      if (line.starts_with("APPTAINER_CONF_FILE=")) path = line.substr(line.find('=') + 1);
    }
    checks.push_back(
        has_any(read_small_file(path), {"\nbind path = " + folder})
            ? Check{CheckStatus::ok, "Apptainer binds the collector into containers"}
            : Check{CheckStatus::note,
                    "Apptainer's containers cannot see the collector. Use --gpu-profile=containers, or add "
                    "'bind path = " +
                        folder + "' to " + path + "."});
  }
  if (std::filesystem::exists("/etc/enroot") &&
      !std::filesystem::exists("/etc/enroot/mounts.d/50-gpu-profile.fstab")) {
    checks.push_back(
        {CheckStatus::note,
         "enroot's containers cannot see the collector. Copy 50-gpu-profile.fstab to /etc/enroot/mounts.d; "
         "see gpu-profile-admin(8)."});
  }
  return checks;
}

}  // namespace

CommandOutput output_of(const Command& command, Time timeout) {
  try {
    const Deadline deadline(timeout);
    const auto [status, text] = run_and_capture(command, deadline);
    if (status != 0 && deadline.passed())
      return {false, text + "It did not end within " + format_time(timeout) + "."};
    return {status == 0, text};
  } catch (const std::system_error& error) {
    return {false, error.what()};
  }
}

int doctor_command() {
  size_t failures = 0;
  const auto show = [&](const Check& check) {
    constexpr std::array labels{"ok    ", "note  ", "FAIL  "};
    print(paragraph(labels[static_cast<size_t>(check.status)], check.text));
    failures += check.status == CheckStatus::fail ? 1 : 0;
  };
  for (const auto check : {check_installation, check_cupti, check_topology, check_clock, check_counters,
                           check_folder, check_other_tools})
    show(check());
  for (const auto group : {check_containers, check_slurm}) {
    for (const Check& check : group()) show(check);
  }
  print(failures == 0 ? "Nothing to fix on " + host_name() + ".\n"
                      : counted(failures, "thing") + " to fix on " + host_name() + ".\n");
  return failures == 0 ? 0 : 1;
}

}  // namespace gpu_profile
