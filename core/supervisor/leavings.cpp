#include "core/supervisor/leavings.hpp"

#include <filesystem>

#include "core/analysis/watch/whole_run.hpp"
#include "core/pipeline/build.hpp"
#include "core/recording/folder.hpp"
#include "core/survey/publish.hpp"

namespace gpu_profile {

bool is_eventful(const Session& session, const Summary& summary) {
  if (!session.unasked) return is_worth_reporting(summary);
  return summary.window || !whole_run_of(summary).alerts.empty();
}

void leave_nothing(const Session& session, const std::string& folder) {
  // Every node's agent may be at this at once, so what is missing is no error.
  std::error_code missing;
  if (session.unasked && recording::find_folder(folder, session.token) == folder) {
    for (const char* name :
         {"summary.txt", "summary.json", "report.html", metrics_file, "ranks", "recordings"})
      std::filesystem::remove_all(folder + "/" + name, missing);
    std::filesystem::remove(folder, missing);
  }
  recording::release_folder(folder, session.token);
}

}  // namespace gpu_profile
