// gpu-profile start, stop and status
#include <unistd.h>

#include <set>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/report/json.hpp"
#include "core/session/remote_control.hpp"
#include "core/supervisor/agent_commands.hpp"

namespace gpu_profile {
namespace {

// A busy controller may be slow to answer or to start a step, and only the user waits for it, not the job.
constexpr Time slurm_command_timeout = 60s;

// The lines that a command of Slurm prints. Throws with what it says if it fails.
std::vector<std::string> ask_slurm(std::vector<std::string> words, const std::string& action) {
  Command command{std::move(words), plain_slurm_environment()};
  if (const auto cluster = environment_variable("SLURM_CLUSTERS"))
    command.environment["SLURM_CLUSTERS"] = *cluster;
  const auto [status, text] = run_and_capture(command, Deadline(slurm_command_timeout));
  if (status != 0) throw std::runtime_error("cannot " + action + ": " + std::string(trim(text)));
  return split(trim(text), '\n');
}

// Slurm's own number for a job, or for a task of an array, that is the caller's and is running.
std::string running_job(const std::string& given) {
  const auto lines =
      ask_slurm({slurm_program("squeue"), "--noheader", "--jobs=" + given, "--format=%A %U %T %i"},
                "find job " + given);
  if (lines.empty())
    throw std::runtime_error("job " + given + " is not running; if it has ended, its log names the report");
  std::vector<std::string> job = split(lines[0], ' ');
  job.resize(4);
  if (job[3].find('_') != std::string::npos && given.find('_') == std::string::npos &&
      (lines.size() > 1 || job[0] != given))
    throw std::runtime_error("job " + given + " is an array; name one of its tasks, such as " + job[3]);
  if (job[1] != std::to_string(::getuid()))
    throw std::runtime_error("job " + given +
                             " is another user's, and only its owner can control its profile");
  if (job[2] != "RUNNING")
    throw std::runtime_error("job " + given + " is " + lower_case(job[2]) + ", not running");
  return job[0];
}

// The first node of each step of agents.
std::set<std::string> first_nodes(const std::string& given, const std::string& job) {
  std::set<std::string> nodes;
  for (const std::string& line :
       ask_slurm({slurm_program("squeue"), "--noheader", "--steps", "--jobs=" + given, "--format=%j %N"},
                 "list the steps of job " + job)) {
    if (constexpr std::string_view name = "gpu-profile "; line.starts_with(name))
      nodes.insert(ask_slurm({slurm_program("scontrol"), "show", "hostnames", line.substr(name.size())},
                             "list the nodes of job " + job)
                       .at(0));
  }
  return nodes;
}

std::vector<ControlAnswer> command_job(const std::string& verb, const std::string& given,
                                       const std::string& step) {
  const std::string job = running_job(given);
  std::vector<ControlAnswer> answers;
  for (const std::string& node : first_nodes(given, job)) {
    for (const std::string& line :
         ask_slurm(control_step(job, node, {verb, job, step}), "reach the profile on " + node)) {
      const Fields answer = decode_fields(line);
      if (answer.contains("profile"))
        answers.push_back({field(answer, "profile"), answer.contains("done"), field(answer, "text"),
                           field(answer, "data")});
    }
  }
  return answers;
}

// As Slurm writes it: "4182_7.0" for " 04182_07.00".
std::string plain_target(std::string_view given) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  std::string target;
  for (const char letter : lower_case(bare_number(given))) {
    const bool after_lone_zero = target.ends_with('0') && (target.size() == 1 || !is_digit(target.end()[-2]));
    if (after_lone_zero && is_digit(letter)) target.pop_back();
    target += letter;
  }
  return target;
}

}  // namespace

std::vector<ControlAnswer> command_profiles(const std::string& verb, const std::string& given) {
  const std::string target = plain_target(given);
  const size_t dot = std::min(target.find('.'), target.size());
  const std::string job = target.substr(0, dot);
  const std::string step = target.substr(std::min(dot + 1, target.size()));
  if (target != "local" && (job.empty() || job.find_first_not_of("0123456789_+") != std::string::npos ||
                            (dot < target.size() && step.empty())))
    throw UsageError("'" + given +
                     "' is not a job: give JOB or JOB.STEP, such as 4182, 4182.0 or 4182_7, or 'local'");
  std::vector<ControlAnswer> answers =
      target == "local" ? command_profiles_here(verb, "", "") : command_job(verb, job, step);
  if (answers.empty()) {
    throw std::runtime_error(
        (target == "local" ? "you have no running profile on " + host_name()
                           : "job " + target + " has no running profile") +
        ". One runs from when a job with --gpu-profile starts its srun, or otherwise opens a GPU");
  }
  return answers;
}

int control_command(const ControlArguments& arguments) {
  std::string verb = arguments.json ? json_status_verb : arguments.verb;
  if (arguments.length) {
    const std::string length(trim(*arguments.length));
    const std::optional<Trigger> stop = parse_trigger(length);
    if (!stop || stop->is_launch() ||
        (stop->kind != Trigger::Kind::time && stop->kind != Trigger::Kind::step))
      throw UsageError(
          "--for=" + length +
          " is not valid: it accepts a duration above zero with a unit such as 10s, or step:N with N from 1");
    verb += " " + length;
  }
  bool any_done = false;
  for (const auto& [profile, done, text, data] : command_profiles(verb, arguments.job)) {
    any_done |= done;
    if (!done) {
      tell_user(profile + ": " + text);
    } else if (arguments.json) {
      // An agent of an earlier release has only the sentence.
      Json status{{"profile", profile}, {"window", text}};
      if (!data.empty()) status.update(Json::parse(data));
      print(json_text(std::move(status)));
    } else {
      print(printable(profile + ": " + text) + "\n" + data);
    }
  }
  return any_done ? 0 : 1;
}

}  // namespace gpu_profile
