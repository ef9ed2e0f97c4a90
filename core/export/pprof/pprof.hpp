// One profile of all ranks for Google's pprof.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_pprof(const ExportedJob& job, const Draft& draft);

}  // namespace gpu_profile::exporting
