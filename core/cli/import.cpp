// gpu-profile import
#include <filesystem>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/import/kineto/files.hpp"
#include "core/import/kineto/recording.hpp"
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

void tell_what_is_left_out(const kineto::ConvertedTraces& converted) {
  // A few names show what kind of file was skipped, and keep the message short.
  constexpr size_t most_names = 5;
  if (std::vector<std::string> names = converted.passed_over; !names.empty()) {
    if (names.size() > most_names) {
      names.resize(most_names);
      names.emplace_back("...");
    }
    tell_user("passed over " + counted(converted.passed_over.size(), "file") +
              " with no trace: " + join(names, ", "));
  }
  for (const std::string& loss : converted.losses) tell_user(loss);
}

// The name of the first file or folder, without its extensions.
std::string job_name_of(const std::string& first_path) {
  fs::path path = fs::absolute(first_path).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  for (const char* extension : {".gz", ".json", ".trace", ".pt"}) {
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

}  // namespace

void import_command(const ImportArguments& arguments) {
  std::string wanted = arguments.output;
  while (wanted.size() > 1 && wanted.ends_with('/')) wanted.pop_back();
  if (wanted.empty()) throw UsageError("-o needs the name of a folder");
  Session session;
  session.options = options_with_labels(arguments.labels);
  if (arguments.user_code) session.options["user-code"] = join(user_code_option(*arguments.user_code), ",");
  const std::vector<kineto::Candidate> candidates = kineto::list_candidates(arguments.paths);

  session.token = make_token();
  TentativeFolder folder(wanted, session.token);
  const std::string drafts = folder.path() + "/.drafts";
  fs::create_directory(drafts);
  kineto::ConvertedTraces converted = kineto::convert_candidates(candidates, drafts);
  tell_what_is_left_out(converted);
  if (converted.traces.empty()) {
    throw std::runtime_error("there is no usable PyTorch profiler trace in " + join(arguments.paths, ", ") +
                             (converted.losses.empty()
                                  ? ". Give the .json or .json.gz files that it wrote, or their folder"
                                  : ""));
  }
  const kineto::TracedJob job = kineto::arrange_ranks(std::move(converted.traces));
  for (const std::string& note : job.notes) tell_user(note);

  session.folder = fs::absolute(folder.path());
  session.shown_folder = folder.path();
  session.name = job_name_of(arguments.paths.at(0));
  session.launched_wall = Time(job.start_ns);
  for_each_in_parallel(job.ranks.size(),
                       [&](size_t index) { kineto::write_rank_recording(session, job, job.ranks[index]); });
  if (!converted.losses.empty()) kineto::write_loss_recording(session, job, converted.losses);
  fs::remove_all(drafts);
  recording::mark_ended(folder.path());
  folder.keep();
  if (folder.path() != wanted) tell_user(wanted + " exists; writing to " + folder.path());

  ReportArguments report;
  report.folders = {folder.path()};
  report_command(report);
}

}  // namespace gpu_profile
