// A watched job as Prometheus text, for node_exporter's textfile collector. docs/formats.md lists the series.
#pragma once

#include "core/model/watch.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {

// `now` is on the wall clock.
std::string metrics_text(const Session& session, const RunWatch& watch, Time now);

}  // namespace gpu_profile
