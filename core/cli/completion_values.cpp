#include "core/cli/completion_values.hpp"

#include <filesystem>

#include "core/analysis/difference/difference.hpp"
#include "core/base/child.hpp"
#include "core/base/descriptor.hpp"
#include "core/cli/typed_values.hpp"
#include "core/export/formats.hpp"
#include "core/options/choices.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/supervisor/agent_commands.hpp"

namespace gpu_profile {
namespace {

// The user's prompt is frozen for as long as Slurm takes.
constexpr Time longest_wait_for_jobs = 3s;

Offer one_of(const std::vector<std::string>& words, const std::string& typed) {
  Offer offer{"values", typed};
  for (const std::string& word : words) offer.words.push_back({word});
  return offer;
}

// By the name that the help gives a value.
Offer paths_for(std::string_view value_name) {
  if (value_name.starts_with("DIR")) return {"folders"};
  const bool is_file = value_name == "PATH" || value_name == "XML" || value_name == "COMMAND";
  return {is_file ? "files" : "values"};
}

// From the folders of its reports, since reading a large job's recordings would take too long.
std::vector<std::string> windows_in(const std::string& typed_folder) {
  const std::string folder = input_argument(typed_folder);
  std::error_code unknown;
  if (!std::filesystem::is_directory(std::filesystem::path(folder) / recording::recordings_folder, unknown))
    return {};
  std::set<uint32_t> indices{1};
  for (const std::string& name :
       names_in_folder(std::filesystem::path(window_folder(folder, 1)).parent_path()))
    indices.insert(parse_number<uint32_t>(name).value_or(1));
  std::vector<std::string> windows;
  for (const uint32_t index : indices) windows.push_back(std::to_string(index));
  return windows;
}

// The caller's running jobs or, after a dot, their steps. Each has its name for help.
Offer running_jobs(const std::string& typed) {
  Offer offer{"values", typed, {{"local", "The profiles of gpu-profile run on this host"}}};
  const bool of_steps = has_any(typed, {"."});
  std::pair<int, std::string> answer;
  try {
    answer = run_and_capture({{slurm_program("squeue"), "--me", "--noheader", "--format=%i %j",
                               of_steps ? "--steps" : "--states=running"},
                              plain_slurm_environment()},
                             Deadline(longest_wait_for_jobs));
  } catch (const std::runtime_error&) {
    return offer;  // this host has no Slurm
  }
  for (const std::string& line : split(answer.first == 0 ? answer.second : "", '\n')) {
    const size_t end = line.find_first_not_of("0123456789_+.");
    if (end == 0 || end == std::string::npos || line[end] != ' ') continue;
    // The step of that name is the agents'.
    if (const std::string name = line.substr(end + 1); !of_steps || name != "gpu-profile")
      offer.words.push_back({line.substr(0, end), name});
  }
  return offer;
}

}  // namespace

Offer values_of_setting(const Option& option, const std::string& typed) {
  if (std::string_view(option.accepts).starts_with("files")) return {"files"};
  if (Offer paths = paths_for(option.value_name); paths.kind != "values") return paths;
  const std::string head = typed.substr(0, typed.rfind(',') + 1);
  return one_of(choices_of(option, head), typed.substr(head.size()));
}

Offer values_of_option(const DescribedCommand& command, const DescribedOption& option,
                       const std::string& typed, const std::vector<std::string>& operands) {
  const std::string name = option.names.back().substr(2);
  if (const Option* setting = find_option(name); setting != nullptr && setting->help == option.help) {
    Offer offer = values_of_setting(*setting, typed);
    // That needs the plugin.
    if (command.name == "run" && name == "bind")
      std::erase_if(offer.words, [](const Offer::Word& one) { return one.word == "single"; });
    return offer;
  }
  if (name == "format") {
    Offer offer{"values", typed};
    for (const exporting::Format& format : exporting::formats())
      offer.words.push_back({std::string(format.name)});
    return offer;
  }
  if (name == "by") return one_of(step_measure_names(), typed);
  if (name == "bind") return one_of({"near", "single"}, typed);
  if (name == "for") return one_of({"step:"}, typed);
  if (name == "step") return one_of({"none"}, typed);
  if (name == "window" && !operands.empty()) return one_of(windows_in(operands[0]), typed);
  return paths_for(option.value_name);
}

Offer values_of_operand(const std::string& name, const std::string& typed) {
  if (name == "JOB") return running_jobs(typed);
  // Either side of diff may be DIR:WINDOW.
  if (const size_t colon = typed.rfind(':');
      name.starts_with("DIR_") && colon != std::string::npos && colon > 0) {
    const std::string number = typed.substr(colon + 1);
    const std::vector<std::string> windows = windows_in(typed.substr(0, colon));
    if (std::ranges::any_of(windows, [&](const std::string& one) { return one.starts_with(number); }))
      return one_of(windows, number);
  }
  return paths_for(name);
}

}  // namespace gpu_profile
