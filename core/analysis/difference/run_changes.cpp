#include "core/analysis/difference/run_changes.hpp"

#include "core/model/wording.hpp"

namespace gpu_profile {
namespace {

// An option together with the word after it, or a word alone, so that a changed value is shown with its name.
std::vector<std::string> phrases_of(const std::vector<std::string>& command) {
  std::vector<std::string> phrases;
  const auto is_option = [](const std::string& word) {
    return word.starts_with('-') && !parse_number<double>(word);
  };
  for (size_t at = 0; at < command.size(); ++at) {
    std::vector<std::string> phrase{command[at]};
    if (is_option(command[at]) && !has_any(command[at], {"="}) && at + 1 < command.size() &&
        !is_option(command[at + 1]))
      phrase.push_back(command[++at]);
    phrases.push_back(command_text(phrase));
  }
  return phrases;
}

std::optional<std::string> arguments_only_in(const RunInfo& run, const RunInfo& other) {
  std::vector<std::string> own = phrases_of(run.command);
  for (const std::string& phrase : phrases_of(other.command)) {
    if (const auto same = std::find(own.begin(), own.end(), phrase); same != own.end()) own.erase(same);
  }
  return own.empty() ? std::nullopt : std::optional(join(own, " "));
}

RunChange command_change(const RunInfo& before, const RunInfo& after) {
  RunChange change{"command", "", arguments_only_in(before, after), arguments_only_in(after, before)};
  // Then only the order differs.
  if (!change.before && !change.after)
    return {"command", "", command_text(before.command), command_text(after.command)};
  return change;
}

void add_field_changes(const char* kind, const Fields& before, const Fields& after, bool absence_counts,
                       std::vector<RunChange>& changes) {
  std::map<std::string, RunChange> by_name;
  for (const auto& [name, value] : before) by_name[name].before = value;
  for (const auto& [name, value] : after) by_name[name].after = value;
  for (const auto& [name, change] : by_name) {
    if (change.before != change.after && (absence_counts || (change.before && change.after)))
      changes.push_back({kind, name, change.before, change.after});
  }
}

Fields version_texts(const RunInfo& run) {
  Fields texts;
  for (const auto& [name, versions] : run.versions) texts[name] = version_text(versions);
  return texts;
}

}  // namespace

std::vector<RunChange> run_changes(const RunInfo& before, const RunInfo& after) {
  // A recording that has its command has been searched for versions too.
  const bool both_tell = !before.command.empty() && !after.command.empty();
  std::vector<RunChange> changes;
  if (both_tell && before.command != after.command) changes.push_back(command_change(before, after));
  add_field_changes("label", before.labels, after.labels, true, changes);
  add_field_changes("version", version_texts(before), version_texts(after), both_tell, changes);
  return changes;
}

}  // namespace gpu_profile
