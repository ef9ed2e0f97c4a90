#include "core/report/run.hpp"

#include "core/model/wording.hpp"
#include "core/report/tables.hpp"
#include "core/report/text_grid.hpp"

namespace gpu_profile {
namespace {

// About four lines. summary.json has the rest.
constexpr size_t longest_run_line = 400;

// These come first, and JSON has them even if they are not known.
constexpr std::array usual_versions{"gpu", "driver", "cuda", "cupti", "nccl", "python", "gpu_profile"};

std::vector<std::string> version_names(const RunInfo& run) {
  std::vector<std::string> names(usual_versions.begin(), usual_versions.end());
  for (const auto& [name, versions] : run.versions) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.insert(names.end() - 1, name);
  }
  return names;
}

}  // namespace

Json run_json(const RunInfo& run) {
  Json versions = Json::object();
  Json mixed = Json::object();
  for (const std::string& name : version_names(run)) {
    const auto found = run.versions.find(name);
    versions[name] = found == run.versions.end() ? Json() : Json(found->second[0].version);
    if (found == run.versions.end() || found->second.size() == 1) continue;
    for (const auto& [version, ranks] : found->second)
      mixed[name].push_back({{"version", version}, {"ranks", ranks}});
  }
  return {{"command", null_if_empty(command_text(run.command))},
          {"labels", run.labels},
          {"versions", versions},
          {"mixed_versions", mixed}};
}

std::string run_text(const RunInfo& run) {
  std::vector<std::string> labels, versions;
  for (const auto& [key, value] : run.labels) labels.push_back(key + "=" + value);
  std::string mixed;
  for (const std::string& name : version_names(run)) {
    const auto found = run.versions.find(name);
    if (found == run.versions.end()) continue;
    const std::string text = (name == "gpu" ? "" : name + " ") + version_text(found->second);
    if (found->second.size() == 1) versions.push_back(text);
    if (found->second.size() > 1)
      mixed += paragraph("  the ranks differ: ", abridged(text, longest_run_line));
  }
  const auto line = [](const char* lead, const std::string& text) {
    return text.empty() ? "" : paragraph(lead, abridged(text, longest_run_line));
  };
  return line("  command:  ", command_text(run.command)) + line("  labels:   ", join(labels, ", ")) +
         line("  versions: ", join(versions, ", ")) + mixed;
}

Table run_table(const RunInfo& run) {
  using Row = std::pair<std::string, std::string>;
  std::vector<Row> rows;
  if (!run.command.empty()) rows.emplace_back("command", command_text(run.command));
  for (const auto& [key, value] : run.labels) rows.emplace_back("label " + key, value);
  for (const std::string& name : version_names(run)) {
    if (run.versions.contains(name)) rows.emplace_back(name, version_text(run.versions.at(name)));
  }
  TableOf table("run", rows);
  table.column("", "what", Unit::text, &Row::first);
  table.column("", "value", Unit::text, &Row::second);
  table.page = {{"The command line, labels and versions. Values that look like secrets were not recorded.",
                 most_page_rows},
                "run",
                "What ran",
                "entries",
                "Nothing is known about what ran.",
                most_page_rows};
  return table;
}

std::string run_changes_text(const std::vector<RunChange>& changes) {
  std::string text;
  for (const RunChange& change : changes) {
    const auto shown = [&](const std::optional<std::string>& value, const char* side) {
      return abridged(value.value_or(change.kind == "version" ? "not found" : "none"), longest_run_line) +
             side;
    };
    if (change.kind == "command") {
      if (change.before) text += paragraph("  command, only in A: ", shown(change.before, ""));
      if (change.after) text += paragraph("  command, only in B: ", shown(change.after, ""));
    } else {
      text += paragraph("  ", (change.kind == "label" ? "label " : "") + change.name + ": " +
                                  shown(change.before, " in A, ") + shown(change.after, " in B"));
    }
  }
  return text.empty() ? "" : "\nWhat differs between the runs\n" + text;
}

Json run_changes_json(const std::vector<RunChange>& changes) {
  TableOf table("changes", changes);
  table.field("kind", &RunChange::kind);
  table.field("name", [](const RunChange& change) { return null_if_empty(change.name); });
  table.field("a", &RunChange::before);
  table.field("b", &RunChange::after);
  return table_json(std::move(table));
}

}  // namespace gpu_profile
