// What a profile tells the world outside it: metrics.prom in its folder, and its files in the site's spool.
// None of this throws, and a spool that has stalled holds the caller for a second at most.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/watch.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

inline constexpr const char* metrics_file = "metrics.prom";

// Every few seconds, at each alert, and at the end. Session::launched_wall has to be the job's origin.
void publish_watch(const Session& session, const std::string& folder, const RunWatch& watch) noexcept;

// Has the metrics say that the job has ended, for a supervisor whose agents have gone before the job.
void publish_end_of_watch(const Session& session) noexcept;

// After either: the digest gets what the report has found.
void publish_report(const Session& session, const Summary& summary) noexcept;

}  // namespace gpu_profile
