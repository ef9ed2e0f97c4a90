// gpu-profile doctor: the checks that ask Slurm.
#include <fmt/core.h>
#include <slurm/slurm_version.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/disk_probe.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor.hpp"
#include "core/model/wording.hpp"
#include "core/supervisor/agent_commands.hpp"
#include "core/survey/spool.hpp"

namespace gpu_profile {
namespace {

// What starts each of site.hpp's complaints, as the plugin prints it.
constexpr std::string_view complaint_prefix = "gpu-profile: ignoring a setting in plugstack.conf: ";

// The trial step starts agents on every node and builds reports, which is slow in a large job.
constexpr Time trial_step_timeout = 120s;
// What Slurm printed is quoted inside a check's paragraph, which has to stay readable.
constexpr size_t longest_slurm_quote = 1000;

// `printed` is what srun --version printed.
Check why_not_loaded(const std::string& printed) {
  const std::string errors = lines_with(printed, {"error:", "fatal:"});
  const std::string version = version_in(printed);
  const std::string built_for = fmt::format("{}.{:02}", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
                                            SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER));
  if (!version.empty() && !has_any(version, {built_for}))
    return {CheckStatus::fail,
            "The plugin is for Slurm " + built_for + ", but this is " + version + ". Build it again."};
  const std::string line = "'optional " + installed_file("spank_gpu_profile.so") + "'";
  std::string fix = "Its line in plugstack.conf has to start " + line + ", with no quotes.";
  if (has_any(printed, {"\r"})) {
    fix =
        "plugstack.conf has Windows line ends, which Slurm takes for part of a name. Save it with Unix ones.";
  } else if (errors.empty()) {
    // Slurm 26.05 says nothing of an optional plugin whose file it does not find.
    fix = "Add " + line +
          " to plugstack.conf, as its first line. If it is there, it has to be exactly so, with no quotes; "
          "also look whether plugstack.conf has Windows line ends.";
  }
  return {CheckStatus::fail, "Slurm has not loaded the plugin. " + fix +
                                 " Until then, use 'gpu-profile run'." +
                                 (errors.empty() ? "" : " Slurm says: " + errors)};
}

Check check_spool(const std::string& spool) {
  namespace fs = std::filesystem;
  const std::string lead = "The spool " + spool + " ";
  const std::string fix = ". Make it with 'install -d -m 1777', on a file system that all nodes share.";
  if (!DiskProbe(spool, quick_command_timeout).is_answered())
    return {CheckStatus::fail, lead + "does not answer, so jobs leave nothing there."};
  if (const auto cause = why_spool_is_unfit(spool))
    return {CheckStatus::fail, lead + *cause + ". Jobs leave nothing there" + fix};
  std::error_code gone;
  if ((fs::status(spool, gone).permissions() & (fs::perms::group_write | fs::perms::others_write)) ==
      fs::perms::none)
    return {CheckStatus::note, lead + "takes the files of its owner's jobs alone" + fix};
  return {CheckStatus::ok, lead + "takes each profile's metrics and digest"};
}

// What the plugin has said of always= and spool=.
void check_site_watch(const std::string& printed, std::vector<Check>& checks) {
  const std::string spool_lead = std::string("gpu-profile: ") + spool_note;
  for (const std::string& line : split(printed, '\n')) {
    if (line.ends_with(always_note))
      checks.push_back(
          {CheckStatus::ok, "Every step that has GPUs is watched, unless it has --gpu-profile=none"});
    if (line.starts_with(spool_lead)) checks.push_back(check_spool(line.substr(spool_lead.size())));
  }
}

// `printed` is what srun --help printed.
std::vector<Check> check_settings(const std::string& printed) {
  std::vector<Check> checks;
  for (const std::string& line : split(printed, '\n')) {
    if (line.starts_with(complaint_prefix))
      checks.push_back({CheckStatus::fail, "A setting in plugstack.conf is ignored: " +
                                               line.substr(complaint_prefix.size()) + "."});
  }
  if (checks.empty())
    checks.push_back({CheckStatus::ok, "The plugin's settings in plugstack.conf are valid"});
  check_site_watch(printed, checks);
  return checks;
}

Check check_agent_launcher() {
  if (has_any(ask_srun("--mpi=list").text, {"pmix"}))
    return {CheckStatus::ok, "Slurm has PMIx, to start the agents"};
  if (::access(MPIRUN_PATH, X_OK) == 0)
    return {CheckStatus::ok, "Slurm lacks PMIx, so " MPIRUN_PATH " starts the agents"};
  return {CheckStatus::fail, "Slurm lacks PMIx, and there is no " MPIRUN_PATH
                             ", so nodes would be aligned by wall clocks. Install either."};
}

// A real profile of a step that does nothing, on all the nodes of the surrounding job.
Check check_agents() {
  const auto job = environment_variable("SLURM_JOB_ID");
  const std::vector<NodeSet> nodes = job_nodes(environment_variable);
  // Inside a step, every task would try the agents at once, so none does. salloc's shell does not count as a
  // step here, because its step id does not parse as an int from 0.
  const bool is_task = parse_number<int>(environment_variable("SLURM_STEP_ID").value_or("")) >= 0;
  if (!job || nodes.empty() || is_task)
    return {CheckStatus::note, "The agents were not tried. To try a whole job: gpu-profile doctor --job"};
  const std::string folder = std::filesystem::current_path() / (".gpu-profile-doctor-" + make_token());
  const CommandOutput trial = output_of(trial_step(*job, nodes, literal_pattern(folder)), trial_step_timeout);
  const std::string summary = read_small_file(folder + "/summary.json");
  const std::string log = read_small_file(folder + "/agents.log");
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);

  const std::string printed = lines_with(trial.text, {""});
  if (!trial.succeeded) return {CheckStatus::fail, "A profiled 'srun true' fails in this job: " + printed};
  if (const size_t start = printed.find("The agents"); start != std::string::npos) {
    // The rest of that sentence sends the user to the log, which has gone with the folder.
    return {CheckStatus::fail, printed.substr(start, printed.find(", so the reports", start) - start) + "." +
                                   (log.empty() ? "" : " Their log says: " + lines_with(log, {" "}))};
  }
  if (!has_any(printed, {"No process used a GPU"}))
    return {CheckStatus::fail, "A profiled 'srun true' says: " + printed};
  if (summary.empty())
    return {CheckStatus::note,
            "The job's first node does not share this folder. Merge the nodes' with gpu-profile report."};
  int count = 0;
  for (const NodeSet& part : nodes) count += part.count;
  return {CheckStatus::ok, fmt::format("Agents start and report on all {} of this job's nodes", count)};
}

}  // namespace

// The job's own Slurm variables are left out, because they could make srun refuse even to answer.
CommandOutput ask_srun(const char* option) {
  Environment environment = own_environment();
  std::erase_if(environment, [](const auto& variable) {
    return has_any(variable.first, {"SLURM_", "SRUN_"});
  });
  environment.merge(plain_slurm_environment());
  if (std::string_view(option) == "--help") environment[doctor_variable] = "1";
  return output_of({{"srun", option}, environment});
}

std::string lines_with(const std::string& text, std::initializer_list<std::string_view> parts) {
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [&](const std::string& line) {
    return !has_any(line, parts) || line.starts_with(complaint_prefix);
  });
  for (std::string& line : lines) line = trim(line);
  return abridged(join(lines, " "), longest_slurm_quote);
}

std::string version_in(const std::string& printed) {
  for (const std::string& line : split(printed, '\n')) {
    if (line.starts_with("slurm")) return line;
  }
  return {};
}

std::string literal_pattern(const std::string& folder) {
  std::string pattern;
  for (const char letter : folder) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern;
}

std::vector<Check> check_slurm(bool tries_agents) {
  const CommandOutput version = ask_srun("--version");
  if (!version.succeeded && !has_any(version.text, {"spank:"})) {
    return {{CheckStatus::note, "There is no working srun here (" + lines_with(version.text, {""}) +
                                    "). 'gpu-profile run' needs none."}};
  }
  if (!version.succeeded && !has_any(version.text, {"spank_gpu_profile"}))
    return {{CheckStatus::fail, "srun fails on plugstack.conf: " + lines_with(version.text, {""})}};
  const CommandOutput help = ask_srun("--help");
  if (!has_any(help.text, {"--gpu-profile"})) return {why_not_loaded(version.text)};
  std::vector<Check> checks = check_settings(help.text);
  checks.insert(checks.begin(),
                {CheckStatus::ok, capitalised(version_in(version.text)) + " has loaded the plugin"});
  if (const std::string errors = lines_with(version.text, {"spank:"}); !errors.empty())
    checks.push_back(
        {CheckStatus::note, "Every srun complains of another line in plugstack.conf: " + errors});
  checks.push_back(check_agent_launcher());
  if (tries_agents) checks.push_back(check_agents());
  return checks;
}

}  // namespace gpu_profile
