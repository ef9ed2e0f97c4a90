// gpu-profile doctor
#include "core/cli/doctor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/secrets.hpp"
#include "core/base/self.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/trial.hpp"
#include "core/model/wording.hpp"
#include "core/options/quantities.hpp"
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
  for (const std::string_view name :
       {collector_file, agent_file, supervisor_file, sampler_file, trial::file}) {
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

// The status of doctor --job if there is nothing to fix, but its job has not run.
constexpr int exit_not_started = 3;

class Checklist {
 public:
  // One for a bug report leaves out secrets, and the path of the home folder.
  explicit Checklist(bool is_for_pasting) : is_for_pasting_(is_for_pasting) {}

  // Each returns whether nothing of it has to be fixed.
  bool show(const Check& check) {
    constexpr std::array labels{"ok    ", "note  ", "FAIL  "};
    show_line(labels[static_cast<size_t>(check.status)], check.text);
    failures_ += check.status == CheckStatus::fail ? 1 : 0;
    return check.status != CheckStatus::fail;
  }
  bool show(const std::vector<Check>& checks) {
    return std::ranges::count_if(checks, [&](const Check& check) { return !show(check); }) == 0;
  }

  void show(const VersionLines& lines) const {
    for (const auto& [label, text] : lines) show_line(fmt::format("{:<13}", label), text);
  }

  [[nodiscard]] std::string verdict() const {
    return (failures_ == 0 ? "Nothing" : counted(failures_, "thing")) + " to fix";
  }
  [[nodiscard]] bool has_failed() const { return failures_ > 0; }

 private:
  void show_line(std::string_view lead, std::string text) const {
    const std::string home = environment_variable("HOME").value_or("");
    for (size_t at = 0;
         is_for_pasting_ && home.size() > 1 && (at = text.find(" " + home, at)) != std::string::npos; ++at) {
      const size_t end = at + 1 + home.size();
      if (end == text.size() || text[end] == '/') text.replace(at + 1, home.size(), "~");
    }
    print(paragraph(lead, is_for_pasting_ ? without_secrets(text) : text));
  }

  bool is_for_pasting_;
  size_t failures_ = 0;
};

int check_this_host() {
  Checklist list(false);
  for (const auto check : {check_installation, check_cupti, check_topology, check_clock, check_counters,
                           check_folder, check_other_tools})
    list.show(check());
  list.show(check_containers());
  list.show(check_slurm(true));
  print(list.verdict() + " on " + host_name() + ".\n");
  return list.has_failed() ? 1 : 0;
}

int check_with_job(const std::vector<std::string>& options, Time wait) {
  Checklist list(true);
  list.show(versions_here());
  print("\n");
  bool can_run = true;
  for (const auto check : {check_installation, check_folder, check_other_tools})
    can_run &= list.show(check());
  list.show(check_containers());
  const std::vector<Check> slurm = check_slurm(false);
  list.show(slurm);
  if (slurm[0].status == CheckStatus::note)
    list.show(Check{CheckStatus::fail, "A job needs Slurm. Run this on a login node."});
  if (!can_run || slurm[0].status != CheckStatus::ok) {
    print("\n" + list.verdict() + " before a job can be tried.\n");
    return 1;
  }

  if (::isatty(STDERR_FILENO) != 0)
    tell_user("starting the job, which waits in the queue for up to " + format_time(wait));
  const TrialJob job = run_trial_job(options, wait);
  print("\n");
  list.show(versions_on_nodes(job));
  print("\n");
  std::error_code ignored;
  if (list.show(check_trial_job(job)) || job.tasks.empty()) std::filesystem::remove_all(job.folder, ignored);
  const bool has_run = job.end != TrialJob::End::not_started;
  print("\n" + list.verdict() + (has_run ? "." : " so far, but the job has not run."));
  if (std::filesystem::exists(job.folder, ignored))
    print(" The job's profile is in " + std::filesystem::path(job.folder).filename().string() + ".");
  print("\n");
  if (list.has_failed()) return 1;
  return has_run ? 0 : exit_not_started;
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

int doctor_command(const DoctorArguments& arguments) {
  if (!arguments.job && (arguments.wait || !arguments.srun_options.empty()))
    throw UsageError("--wait and options for srun need --job");
  if (!arguments.job) return check_this_host();
  const std::optional<Time> wait = parse_duration(arguments.wait.value_or("2m"));
  // With --immediate=1, srun would not wait at all.
  if (!wait || *wait < 2s || *wait > 24h)
    throw UsageError("--wait takes a time from 2s to 24h, such as 90s or 10m, not '" +
                     arguments.wait.value_or("") + "'");
  if (!arguments.srun_options.empty() && !arguments.srun_options[0].starts_with('-'))
    throw UsageError("only options for srun may follow --, since doctor brings its own program");
  return check_with_job(arguments.srun_options, *wait);
}

}  // namespace gpu_profile
