#include "core/cli/commands.hpp"

#include <unistd.h>

#include <filesystem>

#include "core/analysis/watch/judge_run.hpp"
#include "core/base/progress.hpp"
#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "core/session/typed_path.hpp"

namespace gpu_profile {

std::vector<int> list_option(const std::string& option, const std::string& value) {
  auto numbers = parse_ranges(value);
  if (!numbers || numbers->empty())
    throw UsageError(option + "=" + value + " is not valid: it accepts a list such as 0,8-15");
  return *numbers;
}

std::vector<std::string> user_code_option(const std::string& value) {
  try {
    GivenOptions given;
    give_option(given, *find_option("user-code"), value, "--user-code");
    return split(settled_user_code(value, std::filesystem::current_path()), ',');
  } catch (const std::invalid_argument& error) {
    throw UsageError(error.what());
  }
}

std::vector<std::string> recordings_in(const std::string& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator readable(folder, error);
  if (error) throw std::system_error(error, "cannot read the profile " + folder);
  std::vector<std::string> paths = recording::list_recordings(folder);
  if (paths.empty()) {
    throw std::runtime_error(
        folder + " is not a profile: it has no recordings. Give the folder that the job's log names");
  }
  return paths;
}

void tell_of_missed_step(const Summary& summary, const std::string& folder) {
  for (const Problem& problem : summary.problems) {
    if (problem.kind == "step-not-found") tell_user(folder + ": " + problem.text);
  }
}

std::optional<Window> prepare_reading(JobAnalyser& analyser, const std::string& folder,
                                      const Reading& reading) {
  if (reading.step) analyser.set_step(*reading.step);
  if (reading.user_code) analyser.set_user_code(user_code_option(*reading.user_code));
  if (!reading.window) return analyser.latest_window();
  std::vector<int> indices;
  for (const Window& window : analyser.roster().windows) {
    if (window.index == reading.window) return window;
    indices.push_back(static_cast<int>(window.index));
  }
  throw std::runtime_error(folder + " has no window " + std::to_string(*reading.window) + "; it has " +
                           (indices.empty() ? "none" : format_ranges(indices)));
}

std::runtime_error no_window_error(const JobAnalyser& analyser, const std::string& folder,
                                   const std::string& purpose) {
  const std::string lack = folder + " has no window " + purpose;
  if (!is_watched_job(settings_of(analyser.inventory())))
    return std::runtime_error(lack + "; gpu-profile report " + folder + " says why");
  return std::runtime_error(
      lack + ": the job was only watched, which records no kernels or ranges. gpu-profile report " + folder +
      " has its step times, and says how to open a window");
}

void print(std::string_view text) {
  const ProgressPause pause;
  if (!write_all(STDOUT_FILENO, text)) throw_errno("cannot write the output");
}

}  // namespace gpu_profile
