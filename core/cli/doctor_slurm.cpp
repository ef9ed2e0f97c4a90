// gpu-profile doctor: the checks that ask Slurm.
#include <fmt/core.h>
#include <slurm/slurm_version.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor.hpp"
#include "core/model/wording.hpp"
#include "core/supervisor/agent_commands.hpp"

namespace gpu_profile {
namespace {

// What starts each of site.hpp's complaints, as the plugin prints it.
constexpr std::string_view complaint_lead = "gpu-profile: ignoring a setting in plugstack.conf: ";

// The job's own requests are left out: they could make srun refuse even to answer.
Answer ask_srun(const char* option) {
  Environment environment = own_environment();
  std::erase_if(environment, [](const auto& variable) {
    return has_any(variable.first, {"SLURM_", "SRUN_"});
  });
  environment.merge(plain_slurm_environment());
  if (std::string_view(option) == "--help") environment[doctor_variable] = "1";
  return answer_of({{"srun", option}, environment});
}

// The lines that have one of the parts, as one line.
std::string lines_with(const std::string& text, std::initializer_list<std::string_view> parts) {
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [&](const std::string& line) {
    return !has_any(line, parts) || line.starts_with(complaint_lead);
  });
  for (std::string& line : lines) line = trim(line);
  return abridged(join(lines, " "), 1000);
}

// Such as "slurm 24.11.5", which srun --version may print after errors.
std::string version_in(const std::string& said) {
  for (const std::string& line : split(said, '\n')) {
    if (line.starts_with("slurm")) return line;
  }
  return {};
}

// `said` is what srun --version printed.
Check why_not_loaded(const std::string& said) {
  const std::string errors = lines_with(said, {"error:", "fatal:"});
  const std::string version = version_in(said);
  const std::string built_for = fmt::format("{}.{:02}", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
                                            SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER));
  if (!version.empty() && !has_any(version, {built_for}))
    return {Standing::fail,
            "The plugin is for Slurm " + built_for + ", but this is " + version + ". Build it again."};
  const std::string line = "'optional " + installed_file("spank_gpu_profile.so") + "'";
  const std::string fix = has_any(said, {"\r"}) ? "plugstack.conf has Windows line ends, which Slurm takes "
                                                  "for part of a name. Save it with Unix ones."
                          : errors.empty()
                              ? "Add " + line + " to plugstack.conf."
                              : "Its line in plugstack.conf has to start " + line + ", with no quotes.";
  return {Standing::fail, "Slurm has not loaded the plugin. " + fix + " Until then, use 'gpu-profile run'." +
                              (errors.empty() ? "" : " Slurm says: " + errors)};
}

// `said` is what srun --help printed.
std::vector<Check> check_settings(const std::string& said) {
  std::vector<Check> checks;
  for (const std::string& line : split(said, '\n')) {
    if (line.starts_with(complaint_lead))
      checks.push_back({Standing::fail, "A setting in plugstack.conf is ignored: " +
                                            line.substr(complaint_lead.size()) + "."});
  }
  if (checks.empty()) checks.push_back({Standing::ok, "The plugin's settings in plugstack.conf are valid"});
  return checks;
}

Check check_agent_launcher() {
  if (has_any(ask_srun("--mpi=list").text, {"pmix"}))
    return {Standing::ok, "Slurm has PMIx, to start the agents"};
  if (::access(MPIRUN_PATH, X_OK) == 0)
    return {Standing::ok, "Slurm lacks PMIx, so " MPIRUN_PATH " starts the agents"};
  return {Standing::fail, "Slurm lacks PMIx, and there is no " MPIRUN_PATH
                          ", so nodes would be aligned by wall clocks. Install either."};
}

// A real profile of a step that does nothing, on all the nodes of the surrounding job.
Check check_agents() {
  const auto job = environment_variable("SLURM_JOB_ID");
  const std::vector<NodeSet> nodes = job_nodes(environment_variable);
  // Each task of a step would try them at once. The step of salloc's shell has no ordinary number.
  const bool is_task = parse_number<int>(environment_variable("SLURM_STEP_ID").value_or("")) >= 0;
  if (!job || nodes.empty() || is_task)
    return {Standing::note, "The agents were not tried. To try them: salloc -N2 gpu-profile doctor"};
  const std::string folder = std::filesystem::current_path() / (".gpu-profile-doctor-" + make_token());
  std::string pattern;
  for (const char letter : folder) pattern.append(letter == '%' ? 2 : 1, letter);
  const Answer answer = answer_of(trial_step(*job, nodes, pattern), 120s);
  const std::string summary = read_small_file(folder + "/summary.json");
  const std::string log = read_small_file(folder + "/agents.log");
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);

  const std::string said = lines_with(answer.text, {""});
  if (!answer.succeeded) return {Standing::fail, "A profiled 'srun true' fails in this job: " + said};
  if (const size_t start = said.find("The agents"); start != std::string::npos) {
    // The rest of that sentence sends the user to the log, which has gone with the folder.
    return {Standing::fail, said.substr(start, said.find(", so the reports", start) - start) + "." +
                                (log.empty() ? "" : " Their log says: " + lines_with(log, {" "}))};
  }
  if (!has_any(said, {"No process used a GPU"}))
    return {Standing::fail, "A profiled 'srun true' says: " + said};
  if (summary.empty())
    return {Standing::note,
            "The job's first node does not share this folder. Merge the nodes' with gpu-profile report."};
  int count = 0;
  for (const NodeSet& part : nodes) count += part.count;
  return {Standing::ok, fmt::format("Agents start and report on all {} of this job's nodes", count)};
}

}  // namespace

std::vector<Check> check_slurm() {
  const Answer version = ask_srun("--version");
  if (!version.succeeded && !has_any(version.text, {"spank:"})) {
    return {{Standing::note, "There is no working srun here (" + lines_with(version.text, {""}) +
                                 "). 'gpu-profile run' needs none."}};
  }
  if (!version.succeeded && !has_any(version.text, {"spank_gpu_profile"}))
    return {{Standing::fail, "srun fails on plugstack.conf: " + lines_with(version.text, {""})}};
  const Answer help = ask_srun("--help");
  if (!has_any(help.text, {"--gpu-profile"})) return {why_not_loaded(version.text)};
  std::vector<Check> checks = check_settings(help.text);
  checks.insert(checks.begin(),
                {Standing::ok, capitalised(version_in(version.text)) + " has loaded the plugin"});
  if (const std::string errors = lines_with(version.text, {"spank:"}); !errors.empty())
    checks.push_back({Standing::note, "Every srun complains of another line in plugstack.conf: " + errors});
  checks.push_back(check_agent_launcher());
  checks.push_back(check_agents());
  return checks;
}

}  // namespace gpu_profile
