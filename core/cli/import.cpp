// gpu-profile import
#include <filesystem>

#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/import/kineto/traces.hpp"
#include "core/import/nsys/captures.hpp"
#include "core/import/nsys/exports.hpp"
#include "core/import/recordings.hpp"
#include "core/model/wording.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {
namespace {

namespace fs = std::filesystem;

// A new profile's folder. Unless keep() is called, it is removed again, along with its new parents.
class TentativeFolder {
 public:
  TentativeFolder(const std::string& wanted, const std::string& token) {
    std::error_code error;
    for (fs::path parent = fs::path(wanted).parent_path();
         parent.has_relative_path() && !fs::exists(fs::symlink_status(parent, error));
         parent = parent.parent_path()) {
      new_parents_.push_back(parent);
    }
    path_ = recording::claim_folder(wanted, token);
  }
  TentativeFolder(const TentativeFolder&) = delete;
  TentativeFolder& operator=(const TentativeFolder&) = delete;
  ~TentativeFolder() {
    if (kept_) return;
    std::error_code ignored;
    fs::remove_all(path_, ignored);
    for (const fs::path& parent : new_parents_) fs::remove(parent, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  void keep() { kept_ = true; }

 private:
  std::string path_;
  std::vector<fs::path> new_parents_;
  bool kept_ = false;
};

void tell_what_is_left_out(const importing::LeftOut& left_out) {
  // A few names show what kind of file was skipped, and keep the message short.
  constexpr size_t most_names = 5;
  if (std::vector<std::string> names = left_out.passed_over; !names.empty()) {
    if (names.size() > most_names) {
      names.resize(most_names);
      names.emplace_back("...");
    }
    tell_user("passed over " + counted(left_out.passed_over.size(), "file") +
              " with no trace: " + join(names, ", "));
  }
  for (const std::string& loss : left_out.losses) tell_user(loss);
}

// The name of the first file or folder, without its extensions.
std::string job_name_of(const std::string& first_path) {
  fs::path path = fs::absolute(first_path).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  for (const char* extension : {".gz", ".sqlite", ".nsys-rep", ".json", ".trace", ".pt"}) {
    if (path.extension() == extension) path.replace_extension();
  }
  return path.filename();
}

GivenOptions options_with_labels(const std::vector<std::string>& labels) {
  GivenOptions given;
  try {
    for (const std::string& value : labels) give_option(given, *find_option("label"), value, "--label");
  } catch (const std::invalid_argument& error) {
    throw UsageError(error.what());
  }
  return given;
}

[[noreturn]] void refuse_reports(const std::vector<importing::Candidate>& reports) {
  // More would fill the terminal, and a loop is then easier to use.
  constexpr size_t most_commands = 8;
  const size_t told = std::min(reports.size(), most_commands);
  if (told < reports.size())
    tell_user("each of " + counted(reports.size(), "report") + " has to be exported; these are the first");
  for (size_t index = 0; index + 1 < told; ++index) tell_user(nsys::how_to_export(reports[index].path));
  throw std::runtime_error(nsys::how_to_export(reports[told - 1].path));
}

void write_recordings(const nsys::SortedFiles& files, const std::string& paths, const std::string& drafts,
                      Session& session) {
  importing::LeftOut left_out;
  std::vector<nsys::Capture> captures = nsys::survey_captures(files.databases, drafts, left_out);
  std::vector<kineto::Trace> traces = kineto::convert_traces(files.others, drafts, left_out);
  if (!captures.empty() && !traces.empty()) {
    throw std::runtime_error(
        captures[0].path + " is an export of Nsight Systems, and " + traces[0].path +
        " is a trace of PyTorch's profiler. One profile cannot have both; import each kind by itself");
  }
  const bool has_nothing = captures.empty() && traces.empty();
  for (const importing::Candidate& report : files.reports) {
    if (!captures.empty()) left_out.losses.push_back(nsys::how_to_export(report.path));
    if (!traces.empty()) left_out.passed_over.push_back(report.path);
  }
  tell_what_is_left_out(left_out);
  if (has_nothing && !files.reports.empty()) refuse_reports(files.reports);
  if (has_nothing) {
    throw std::runtime_error(
        "there is no usable PyTorch profiler trace in " + paths + ", and no usable export of Nsight Systems" +
        (left_out.losses.empty() ? ". Give the .json or .sqlite files, or their folder" : ""));
  }
  if (traces.empty()) {
    nsys::import_captures(std::move(captures), drafts, session);
  } else {
    kineto::import_traces(std::move(traces), session);
  }
  if (!left_out.losses.empty()) importing::write_loss_recording(session, left_out.losses);
}

}  // namespace

void import_command(const ImportArguments& arguments) {
  std::string wanted = arguments.output;
  while (wanted.size() > 1 && wanted.ends_with('/')) wanted.pop_back();
  if (wanted.empty()) throw UsageError("-o needs the name of a folder");
  Session session;
  session.options = options_with_labels(arguments.labels);
  if (arguments.user_code) session.options["user-code"] = join(user_code_option(*arguments.user_code), ",");
  const nsys::SortedFiles files = nsys::sort_files(importing::list_candidates(arguments.paths));
  if (std::ranges::any_of(files.reports, &importing::Candidate::named)) refuse_reports(files.reports);

  session.token = make_token();
  TentativeFolder folder(wanted, session.token);
  session.folder = fs::absolute(folder.path());
  session.shown_folder = folder.path();
  session.name = job_name_of(arguments.paths.at(0));
  const std::string drafts = session.folder + "/.drafts";
  fs::create_directory(drafts);
  write_recordings(files, join(arguments.paths, ", "), drafts, session);
  fs::remove_all(drafts);
  recording::mark_ended(folder.path());
  folder.keep();
  if (folder.path() != wanted) tell_user(wanted + " exists; writing to " + folder.path());

  ReportArguments report;
  report.folders = {folder.path()};
  report_command(report);
}

}  // namespace gpu_profile
