// gpu-profile doctor --job: what the job's tasks and its profile show.
#include <fmt/core.h>
#include <slurm/slurm_version.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "core/analysis/problems/pass.hpp"
#include "core/base/secrets.hpp"
#include "core/base/self.hpp"
#include "core/cli/doctor.hpp"
#include "core/cli/system_text.hpp"
#include "core/cli/trial.hpp"
#include "core/model/wording.hpp"
#include "core/recording/folder.hpp"
#include "core/supervisor/agent_commands.hpp"

namespace gpu_profile {
namespace {

using TrialHosts = std::set<std::string, decltype(&natural_less)>;

// Hosts, by what is to be said of them.
class HostsByText {
 public:
  void add(const std::string& text, const std::string& host) {
    hosts_.try_emplace(text, natural_less).first->second.insert(host);
  }

  // Each text, and its hosts as "n1 and n2".
  [[nodiscard]] VersionLines all() const {
    VersionLines lines;
    for (const auto& [text, hosts] : hosts_)
      lines.emplace_back(text, listed({hosts.begin(), hosts.end()}, "and"));
    return lines;
  }

 private:
  std::map<std::string, TrialHosts> hosts_;
};

// Null if there is none.
nlohmann::json summary_of_trial(const TrialJob& job) {
  auto summary = nlohmann::json::parse(read_small_file(job.folder + "/summary.json"), nullptr, false);
  return summary.is_object() ? summary : nlohmann::json();
}

bool is_recordable(const Fields& task) {
  return !field(task, trial::collector).empty() && !task.contains(trial::load_error) &&
         !task.contains(trial::cuda_error);
}

Check why_job_failed(const TrialJob& job) {
  const std::string errors = lines_with(job.log, {"error", "fatal", "srun: un", "srun: inv", "did not end"});
  const std::string said = " srun says: " + (errors.empty() ? lines_with(job.log, {" "}) : errors);
  if (job.end == TrialJob::End::not_started) {
    return {CheckStatus::note,
            "The job did not start in time. Give a longer --wait, or a partition with free "
            "nodes, as in 'gpu-profile doctor --job -- --partition=debug'." +
                said};
  }
  const std::string program = installed_file(trial::file);
  if (has_any(job.log, {program + ": No such file"})) {
    return {CheckStatus::fail, "The job cannot see " + program +
                                   ". Install gpu-profile at the same path on every node. For a "
                                   "container, also copy 50-gpu-profile.fstab to enroot's mounts.d there, or "
                                   "give --container-mounts=" +
                                   std::filesystem::path(program).parent_path().string() + "." + said};
  }
  if (has_any(job.log, {"GLIBC_"})) {
    return {CheckStatus::fail,
            "The job's system has an older C library than gpu-profile was built on. Build it on "
            "the oldest of the nodes' systems or, for a container, try a newer image. The job says: " +
                lines_with(job.log, {"GLIBC_"})};
  }
  if (has_any(job.log, {"Unable to allocate resources", "Unable to create step"})) {
    return {CheckStatus::fail,
            "Slurm refuses the job. Give the options that a job with a GPU needs here, as in "
            "'gpu-profile doctor --job -- --partition=gpu --account=NAME'." +
                said};
  }
  return {CheckStatus::fail, "The job fails." + said};
}

class TrialVerdicts {
 public:
  explicit TrialVerdicts(const TrialJob& job) : job_(job), summary_(summary_of_trial(job)) {
    for (const Fields& task : job.tasks) hosts_.insert(field(task, trial::host));
  }

  std::vector<Check> all() {
    if (job_.end != TrialJob::End::succeeded || job_.tasks.empty()) checks_.push_back(why_job_failed(job_));
    if (job_.tasks.empty()) return checks_;
    add(CheckStatus::ok, "The job ran on " + listed({hosts_.begin(), hosts_.end()}, "and"));
    if (hosts_.size() == 1)
      add(CheckStatus::note, "It had only one node, so nothing between nodes was tried.");
    check_tasks();
    check_sharing();
    if (!summary_.is_null()) {
      check_kernels();
      check_pinning();
      check_agents_and_clocks();
      check_problems();
    }
    check_report();
    return checks_;
  }

 private:
  void add(CheckStatus status, std::string text) { checks_.push_back({status, std::move(text)}); }

  void add_each(CheckStatus status, const HostsByText& texts) {
    for (const auto& [text, hosts] : texts.all()) add(status, fmt::format("On {}, {}", hosts, text));
  }

  void check_tasks() {
    HostsByText fine, faults;
    for (const Fields& task : job_.tasks) {
      const std::string host = field(task, trial::host);
      if (field(task, trial::collector).empty()) {
        faults.add(
            "Slurm has not loaded the plugin. Put its line into plugstack.conf there, and look for 'spank' "
            "in "
            "slurmd's log.",
            host);
      } else if (task.contains(trial::load_error)) {
        faults.add("the collector does not load: " + field(task, trial::load_error) +
                       ". Install gpu-profile at the same path on every node, and mount it into containers.",
                   host);
      } else {
        fine.add("the plugin runs and the collector loads", host);
      }
      if (task.contains(trial::cuda_error)) {
        faults.add(
            "CUDA does not work: " + field(task, trial::cuda_error) +
                ". The job needs a GPU and its driver; a container needs NVIDIA_VISIBLE_DEVICES=all and "
                "NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
            host);
      }
    }
    add_each(CheckStatus::ok, fine);
    add_each(CheckStatus::fail, faults);
  }

  void check_sharing() {
    TrialHosts unseen(natural_less);
    for (const Fields& task : job_.tasks) {
      const std::string host = field(task, trial::host);
      if (recording::list_recordings(job_.folder, host).empty()) unseen.insert(host);
    }
    if (unseen.empty())
      return add(CheckStatus::ok, "Every node writes into the output folder that this host sees");
    // A node with neither an agent nor a collector has had nothing to write.
    if (!problem_text("agents-failed").empty() && !std::ranges::all_of(job_.tasks, is_recordable)) return;
    add(CheckStatus::fail,
        "What " + listed({unseen.begin(), unseen.end()}, "and") +
            " recorded is not in this host's output folder, so that is not shared or not writable "
            "there, and a copy of it may be left there. Run jobs from a folder that all nodes "
            "share, or merge the nodes' folders with gpu-profile report.");
  }

  void check_kernels() {
    HostsByText whole, partial;
    for (const auto& rank : summary_.at("ranks")) {
      const int kernels = rank.at("kernels").is_number() ? rank.at("kernels").get<int>() : 0;
      (kernels == trial::kernels ? whole : partial)
          .add(fmt::format("CUPTI recorded {} of {} kernels", kernels, trial::kernels), rank.at("host"));
    }
    add_each(CheckStatus::ok, whole);
    // A problem says why.
    add_each(summary_.at("complete") == true ? CheckStatus::fail : CheckStatus::note, partial);
    const auto recordable = static_cast<size_t>(std::ranges::count_if(job_.tasks, is_recordable));
    if (summary_.at("ranks").size() < recordable) {
      add(CheckStatus::fail, fmt::format("The profile has {} of the {} tasks that ran kernels.",
                                         summary_.at("ranks").size(), recordable));
    }
  }

  void check_pinning() {
    HostsByText pinned, left;
    for (const auto& rank : summary_.at("ranks")) {
      const auto& placement = rank.at("placement");
      if (placement.is_null()) continue;
      if (placement.at("left_alone").is_string()) {
        left.add("tasks are not pinned, because " + placement.at("left_alone").get<std::string>() + ".",
                 rank.at("host"));
      } else {
        pinned.add(fmt::format("a task is pinned to CPUs {} for GPU {}", format_ranges(placement.at("cpus")),
                               join(placement.at("gpus"), ", ")),
                   rank.at("host"));
      }
    }
    add_each(CheckStatus::ok, pinned);
    add_each(CheckStatus::note, left);
  }

  void check_agents_and_clocks() {
    if (const std::string failure = problem_text("agents-failed"); !failure.empty()) {
      const std::string log = lines_with(read_small_file(job_.folder + "/agents.log"), {" "});
      return add(
          CheckStatus::fail,
          failure.substr(0, failure.find(", so the reports")) +
              ", so the nodes have no common clock. They need Open MPI on every node, and TCP between the "
              "nodes; see gpu-profile-admin(8)." +
              (log.empty() ? "" : " Their log says: " + log));
    }
    if (summary_.at("clocks").empty()) return;
    Time worst{0};
    for (const auto& clock : summary_.at("clocks")) {
      if (clock.at("error_ns").is_null())
        return add(CheckStatus::fail, "The nodes have no common clock. " + problem_text("wall-clocks"));
      worst = std::max(worst, Time(clock.at("error_ns").get<int64_t>()));
    }
    if (summary_.at("clocks").size() == 1) return add(CheckStatus::ok, "The node's agent ran");
    add(CheckStatus::ok, fmt::format("The agents of {} nodes met", summary_.at("clocks").size()));
    add(CheckStatus::ok, "The nodes share one clock, to within " + format_time(worst));
  }

  void check_problems() {
    // The checks above have told of these, or of their causes. The last three are about a program's own
    // choices.
    const std::set<std::string> told{"agents-failed", "wall-clocks",          "no-gpu-use",
                                     "missing-ranks", "collector-not-loaded", "moved-near-gpu",
                                     "shared-gpu",    "step-not-found"};
    for (const auto& problem : summary_.at("problems")) {
      const std::string kind = problem.at("kind");
      if (told.contains(kind)) continue;
      add(leaves_profile_incomplete({kind, {}, {}, {}}) ? CheckStatus::fail : CheckStatus::note,
          problem.at("text"));
    }
  }

  void check_report() {
    std::error_code unknown;
    if (!summary_.is_null() && std::filesystem::exists(job_.folder + "/report.html", unknown)) {
      if (!summary_.at("ranks").empty()) add(CheckStatus::ok, "The report is written");
    } else {
      add(CheckStatus::fail,
          "This host has no report of the job. Its log says: " + lines_with(job_.log, {" "}));
    }
  }

  [[nodiscard]] std::string problem_text(const char* kind) const {
    if (summary_.is_null()) return "";
    for (const auto& problem : summary_.at("problems")) {
      if (problem.at("kind") == kind) return problem.at("text");
    }
    return "";
  }

  const TrialJob& job_;
  const nlohmann::json summary_;
  TrialHosts hosts_{natural_less};
  std::vector<Check> checks_;
};

// Those that decide how steps are started and confined. None of them names a host, a user or a path.
std::string slurm_settings() {
  const std::set<std::string_view> wanted{"AuthType",      "JobContainerType", "MpiDefault", "NamespaceType",
                                          "ProctrackType", "SelectType",       "SwitchType", "TaskPlugin"};
  std::vector<std::string> settings;
  const CommandOutput config =
      output_of({{slurm_program("scontrol"), "show", "config"}, plain_slurm_environment()});
  for (const std::string& line : split(config.text, '\n')) {
    const std::vector<std::string> parts = split(line, '=');
    if (parts.size() == 2 && wanted.contains(trim(parts[0])))
      settings.push_back(fmt::format("{}={}", trim(parts[0]), trim(parts[1])));
  }
  return settings.empty() ? "scontrol does not show them" : join(settings, " ");
}

}  // namespace

std::vector<Check> check_trial_job(const TrialJob& job) {
  return TrialVerdicts(job).all();
}

VersionLines versions_here() {
  const std::string slurm = version_in(ask_srun("--version").text);
  const CommandOutput mpi = output_of({{MPIRUN_PATH, "--version"}, plain_slurm_environment()});
  const std::string pmix = lines_with(ask_srun("--mpi=list").text, {"pmix_v"});
  return {{"gpu-profile",
           fmt::format(PACKAGE_VERSION ", built for Slurm {}.{:02}",
                       SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER), SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER))},
          {"Slurm", slurm.empty() ? "not found" : slurm},
          {"its settings", slurm_settings()},
          {"MPI", (mpi.succeeded ? mpi.text.substr(0, mpi.text.find('\n')) : "no " MPIRUN_PATH " here") +
                      (pmix.empty() ? "" : "; Slurm has " + pmix.substr(pmix.find("pmix_v")))},
          {"this host", system_text()}};
}

VersionLines versions_on_nodes(const TrialJob& job) {
  constexpr size_t most_option_text = 1000;
  VersionLines lines{{"srun", join(command_without_secrets(job.options, most_option_text), " ")}};
  for (const char* name : {trial::system, trial::driver}) {
    HostsByText texts;
    for (const Fields& task : job.tasks)
      texts.add(task.contains(name) ? field(task, name) : "none", field(task, trial::host));
    for (const auto& [text, hosts] : texts.all())
      lines.emplace_back(name, fmt::format("{}, on {}", text, hosts));
  }
  const nlohmann::json summary = summary_of_trial(job);
  for (const auto& [name, label] : {std::pair("gpu", "GPU"), std::pair("cupti", "CUPTI")}) {
    const nlohmann::json::json_pointer one(std::string("/run/versions/") + name),
        mixed(std::string("/run/mixed_versions/") + name);
    if (summary.contains(mixed)) {
      lines.emplace_back(label, summary.at(mixed).dump());
    } else if (summary.contains(one) && summary.at(one).is_string()) {
      lines.emplace_back(label, summary.at(one));
    }
  }
  return lines;
}

}  // namespace gpu_profile
