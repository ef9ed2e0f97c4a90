#include "core/survey/publish.hpp"

#include "core/base/descriptor.hpp"
#include "core/survey/metrics.hpp"
#include "core/survey/spool.hpp"

namespace gpu_profile {

void publish_watch(const Session& session, const std::string& folder, const RunWatch& watch) noexcept try {
  // A job that has not used a GPU leaves no trace.
  if (watch.ranks.empty()) return;
  const std::string metrics = metrics_text(session, watch, wall_now());
  leave_in_spool(session, {{std::string(metrics_suffix), metrics}});
  replace_file(folder + "/metrics.prom", metrics);
} catch (const std::exception&) {
  // The report says so if the folder cannot be written, and the next update tries again.
}

}  // namespace gpu_profile
