// gpu-profile stacks
#include "core/base/self.hpp"
#include "core/cli/commands.hpp"
#include "core/model/wire.hpp"
#include "core/report/stacks_now.hpp"

namespace gpu_profile {

int stacks_command(const StacksArguments& arguments) {
  const UserCode user_code = arguments.user_code ? user_code_option(*arguments.user_code) : UserCode();
  std::vector<std::string> shown;
  std::vector<std::string> refusals;
  std::vector<std::string> without_ranks;
  for (const auto& [profile, done, text, data] : command_profiles(stacks_verb, arguments.job)) {
    if (!done || !data.starts_with(job_stacks_tag)) {
      refusals.push_back(
          profile + ": " +
          (done ? "it was started by another release of gpu-profile, which this one cannot ask for stacks"
                : text));
      continue;
    }
    auto job = from_wire<JobStacks>(data.substr(job_stacks_tag.size()));
    if (!user_code.empty()) job.user_code = user_code;
    if (job.groups.empty() && job.silent_hosts.empty()) {
      without_ranks.push_back(profile +
                              ": no rank has opened a GPU yet, or all have ended. Only a process that has "
                              "opened one can be asked for its stacks");
    } else {
      shown.push_back(arguments.json ? job_stacks_json(profile, job) : job_stacks_text(profile, job));
    }
  }
  // A batch script has a profile beside those of its steps, and that may well have no ranks.
  if (shown.empty()) refusals.insert(refusals.end(), without_ranks.begin(), without_ranks.end());
  print(join(shown, arguments.json ? "" : "\n"));
  for (const std::string& refusal : refusals) tell_user(refusal);
  return shown.empty() ? 1 : 0;
}

}  // namespace gpu_profile
