#include "core/survey/publish.hpp"

#include <unistd.h>

#include "core/base/descriptor.hpp"
#include "core/report/json.hpp"
#include "core/report/watch_file.hpp"
#include "core/survey/metrics.hpp"
#include "core/survey/spool.hpp"
#include "core/survey/summary_digest.hpp"

namespace gpu_profile {
namespace {

Fields::value_type digest_file(const Digest& digest) {
  return {std::string(digest_suffix), json_text(digest_json(digest))};
}

}  // namespace

void publish_watch(const Session& session, const std::string& folder, const RunWatch& watch) noexcept try {
  // A job that has not used a GPU leaves no trace.
  if (watch.ranks.empty()) return;
  const std::string metrics = metrics_text(session, watch, wall_now());
  if (!session.spool.empty())
    leave_in_spool(session, {{std::string(metrics_suffix), metrics}, digest_file(digest_of(session, watch))});
  replace_file(folder + "/" + metrics_file, metrics);
} catch (const std::exception&) {
  // The report says so if the folder cannot be written, and the next update tries again.
}

void publish_report(const Session& session, const Summary& summary) noexcept try {
  if (!session.spool.empty() && !summary.ranks.empty())
    leave_in_spool(session, {digest_file(digest_of(summary))});
} catch (const std::exception&) {
  // The digest stays as the watch left it.
}

void publish_end_of_watch(const Session& session) noexcept try {
  const std::string path = session.folder + "/" + metrics_file;
  if (::access(path.c_str(), F_OK) != 0) return;
  RunWatch watch = load_watch(session.folder).value_or(RunWatch());
  watch.state = RunState::ended;
  const std::string metrics = metrics_text(session, watch, wall_now());
  leave_in_spool(session, {{std::string(metrics_suffix), metrics}});
  replace_file(path, metrics);
} catch (const std::exception&) {
  // The time of the last update shows that the metrics are old.
}

}  // namespace gpu_profile
