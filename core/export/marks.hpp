// What the report says about stretches and instants of the whole job.
#pragma once

#include "core/export/sink.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile::exporting {

// The phases, steps, findings and alerts that touch `span`, by start and the longer one first. All but the
// steps are cut to it.
std::vector<JobMark> marks_of(const Summary& summary, Interval span);

}  // namespace gpu_profile::exporting
