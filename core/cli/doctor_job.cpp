// gpu-profile doctor --job: running the job.
#include <fmt/core.h>
#include <sys/mman.h>

#include <csignal>
#include <filesystem>

#include "core/base/descriptor.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor.hpp"
#include "core/cli/trial.hpp"
#include "core/model/wording.hpp"
#include "core/supervisor/agent_commands.hpp"

namespace gpu_profile {
namespace {

// The job takes seconds, but pyxis may first have to fetch a large image.
constexpr auto trial_time_limit = 10min;
// Beyond that limit, for a Slurm that does not end the job.
constexpr Time trial_end_margin = 2min;
constexpr Time interrupt_poll_period = 50ms;

volatile std::sig_atomic_t is_trial_interrupted = 0;

bool has_option(const std::vector<std::string>& options, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(options, [&](const std::string& option) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return option.starts_with(start); });
  });
}

// The user's, since it may lead to CUPTI, but without what would shape the step or its profile.
Environment trial_environment(bool is_in_job) {
  Environment environment = own_environment();
  std::erase_if(environment, [&](const auto& variable) {
    return has_any(variable.first, {"SLURM_GPU_PROFILE", "SPANK_OPTION_gpu_profile"}) ||
           (is_in_job && (variable.first.starts_with("SLURM_") || variable.first.starts_with("SRUN_")));
  });
  environment.merge(plain_slurm_environment());
  return environment;
}

// Ours come first, so that the user's override them.
std::vector<std::string> trial_options(const std::vector<std::string>& given,
                                       const std::optional<std::string>& job,
                                       const Environment& environment) {
  const auto on_nodes = [&](int count) {
    std::vector<std::string> options;
    if (!has_option(given, {"-N", "--nodes", "-w", "--nodelist", "-F", "--nodefile"}))
      options.push_back("--nodes=" + std::to_string(count));
    if (!has_option(given, {"-n", "--ntasks"})) options.emplace_back("--ntasks-per-node=1");
    if (job) options.insert(options.end(), {"--jobid=" + *job, "--overlap"});
    // A step gets its job's GPUs.
    if (!job && !has_option(given, {"-G", "--gpus", "--gres=", "--tres-per-task"}) &&
        std::ranges::count(given, "--gres") == 0)
      options.emplace_back("--gpus-per-node=1");
    options.push_back(fmt::format("--time={}", trial_time_limit.count()));
    options.insert(options.end(), given.begin(), given.end());
    return options;
  };
  if (job) {
    const std::vector<NodeSet> nodes = job_nodes(environment_variable);
    return on_nodes(nodes.empty() ? 1 : std::min(nodes[0].count, 2));
  }
  // With a range of nodes, Slurm would settle for one whenever the others are busy.
  std::vector<std::string> question = on_nodes(2);
  question.insert(question.begin(), {slurm_program("srun"), "--test-only"});
  question.emplace_back("true");
  return on_nodes(output_of({question, environment}).succeeded ? 2 : 1);
}

// srun is in a session of its own, so Ctrl-C has to be passed on, or the job would stay in the queue.
CommandOutput run_unless_interrupted(Command command, Time timeout) {
  const Descriptor output(::memfd_create("output", MFD_CLOEXEC));
  command.output = command.errors = output.get();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, [](int /*signal*/) { is_trial_interrupted = 1; });
  Child srun(command);
  const Deadline deadline(timeout);
  std::optional<int> status;
  while (!status && is_trial_interrupted == 0 && !deadline.passed())
    status = srun.wait(Deadline(interrupt_poll_period));
  srun.end_by(Deadline(0s));
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_DFL);
  return {status == 0,
          read_from_start(output) + (status ? "" : "It did not end within " + format_time(timeout) + ".")};
}

}  // namespace

TrialJob run_trial_job(const std::vector<std::string>& options, Time wait) {
  constexpr size_t random_letters = 8;
  const std::optional<std::string> job = environment_variable("SLURM_JOB_ID");
  const Environment environment = trial_environment(job.has_value());
  TrialJob result{.options = trial_options(options, job, environment),
                  .folder = std::filesystem::current_path() /
                            ("gpu-profile-doctor-" + make_token().substr(0, random_letters))};

  // The site's defaults may be for another window.
  std::vector<std::string> words{
      slurm_program("srun"), "--job-name=gpu-profile-doctor", "--mpi=none",
      "--chdir=/",           "--gpu-profile-start=launch",    fmt::format("--immediate={}", wait / 1s)};
  words.insert(words.end(), result.options.begin(), result.options.end());
  words.insert(words.end(),
               {"--gpu-profile-output=" + literal_pattern(result.folder), installed_file(trial::file)});
  const Deadline queue_time(wait / 1s * 1s);
  const CommandOutput srun =
      run_unless_interrupted({words, environment}, wait + trial_time_limit + trial_end_margin);
  if (is_trial_interrupted != 0) {
    std::error_code ignored;
    std::filesystem::remove_all(result.folder, ignored);
    throw std::runtime_error("interrupted, so the job is cancelled");
  }

  for (const std::string& line : split(srun.text, '\n')) {
    // With --label, the task's number comes first.
    if (const size_t lead = line.find(trial::lead); lead != std::string::npos) {
      result.tasks.push_back(decode_fields(trim(line.substr(lead + trial::lead.size()))));
    } else {
      result.log += line + "\n";
    }
  }
  if (srun.succeeded) {
    result.end = TrialJob::End::succeeded;
  } else if (queue_time.passed() &&
             has_any(result.log, {"Unable to allocate resources", "Unable to create step"})) {
    result.end = TrialJob::End::not_started;
  }
  return result;
}

}  // namespace gpu_profile
