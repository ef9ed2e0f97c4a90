#include "core/supervisor/leavings.hpp"

#include <fcntl.h>

#include <filesystem>

#include "core/analysis/watch/whole_run.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/survey/publish.hpp"

namespace gpu_profile {
namespace {

constexpr const char* git_ignore_file = ".gitignore";

}  // namespace

bool is_eventful(const Session& session, const Summary& summary) {
  if (!session.unasked) return is_worth_reporting(summary);
  // If no recording can be read, as on a full disk, the options are not known, and the window is the default.
  return (summary.window && !summary.ranks.empty()) || !whole_run_of(summary).alerts.empty();
}

void leave_nothing(const Session& session, const std::string& folder) {
  // Every node's agent may be at this at once, so what is missing is no error.
  std::error_code missing;
  if (session.unasked && recording::find_folder(folder, session.token) == folder) {
    for (const char* name :
         {git_ignore_file, "summary.txt", "summary.json", "report.html", metrics_file, "ranks", "recordings"})
      std::filesystem::remove_all(folder + "/" + name, missing);
    std::filesystem::remove(folder, missing);
  }
  recording::release_folder(folder, session.token);
}

void hide_from_git(const Session& session) {
  if (!session.unasked) return;
  const std::string path = session.folder + "/" + git_ignore_file;
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file) write_all(file.get(), "*\n");
}

}  // namespace gpu_profile
