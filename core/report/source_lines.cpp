#include "core/report/source_lines.hpp"

#include <filesystem>

#include "core/base/text.hpp"
#include "core/load/container_files.hpp"
#include "core/report/code_secrets.hpp"

namespace gpu_profile {
namespace {

constexpr uint32_t lines_around = 3;
// These keep the lines within 600 kB. The findings' come first.
constexpr size_t most_source_files = 64, most_source_places = 400, longest_source_line = 200;

// A recording may come from somebody else, and must not bring any other file of its reader into the page. So
// the name is that of the file itself, and not that of a link to it.
bool is_source_file(const std::filesystem::path& path) {
  static const std::set<std::string> endings{".py",  ".pyx", ".c",   ".h",   ".cc",  ".cpp",
                                             ".cxx", ".hh",  ".hpp", ".cu",  ".cuh", ".f",
                                             ".for", ".f90", ".f95", ".f03", ".f08", ".cuf"};
  return endings.contains(lower_case(path.extension().string()));
}

// By line, with a word that the file must have.
using PlacesInFile = std::map<uint32_t, std::string>;

// Empty if the code need not spell its name, as for a lambda or a compiled function.
std::string python_function_of(const Frame& frame) {
  const std::string name = frame.function.substr(frame.function.rfind('.') + 1);
  return frame.is_native || name.starts_with('<') ? "" : name;
}

class SourcePlaces {
 public:
  void add(const Frame& frame) {
    if (frame.line == 0 || !frame.file.starts_with('/') || count_ == most_source_places) return;
    if (lines_.size() < most_source_files || lines_.contains(frame.file))
      count_ += lines_[frame.file].emplace(frame.line, python_function_of(frame)).second ? 1 : 0;
  }
  void add(const std::optional<Where>& where) {
    if (where) add(where->frame);
  }
  [[nodiscard]] const auto& by_file() const { return lines_; }

 private:
  std::map<std::string, PlacesInFile> lines_;
  size_t count_ = 0;
};

std::optional<SourceText> source_at(const std::string& path) {
  if (auto kept = kept_source(path); kept && is_source_file(path)) return kept;
  std::error_code missing;
  const std::filesystem::path real = std::filesystem::canonical(path, missing);
  return !missing && is_source_file(real) ? read_source(real) : std::nullopt;
}

// Null if it cannot be read.
Json lines_of_file(const std::string& path, const PlacesInFile& places, Time launched) {
  std::optional<SourceText> source = source_at(path);
  if (!source) return {};
  std::string& text = source->text;
  if (constexpr std::string_view order_mark = "\xef\xbb\xbf"; text.starts_with(order_mark))
    text.erase(0, order_mark.size());
  std::ranges::replace(text, '\t', ' ');
  const std::vector<std::string> all = split(text, '\n');
  Json lines = Json::object();
  for (const auto& [number, function] : places) {
    // Another program has that path here than where the job ran.
    if (text.find(function) == std::string::npos) continue;
    const size_t place = number;
    for (size_t line = std::max<size_t>(place, lines_around + 1) - lines_around;
         line <= std::min(place + lines_around, all.size()); ++line) {
      const std::string own = all[line - 1].substr(0, all[line - 1].find_last_not_of(" \r") + 1);
      lines[std::to_string(line)] =
          printable(abridged(code_without_secrets(line > 1 ? all[line - 2] : "", own), longest_source_line));
    }
  }
  if (lines.empty()) return {};
  return {{"changed", std::chrono::seconds(source->modified) > launched}, {"lines", std::move(lines)}};
}

}  // namespace

Json source_lines_json(const Summary& summary, const std::vector<Excerpt>& excerpts) {
  SourcePlaces places;
  for (const Finding& finding : summary.findings) {
    places.add(finding.where);
    for (const HungRanks& group : finding.stacks) places.add(group.where);
  }
  for (const Excerpt& excerpt : excerpts) {
    for (const EventLabel& label : excerpt.labels) places.add(excerpt.frames[label.own_frame].second);
  }
  Json files = Json::object();
  for (const auto& [path, lines] : places.by_file()) {
    if (Json file = lines_of_file(path, lines, summary.origin_wall); !file.is_null())
      files[printable(path)] = std::move(file);
  }
  return files;
}

}  // namespace gpu_profile
