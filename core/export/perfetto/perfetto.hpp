// One Perfetto trace with a process for each rank.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_perfetto(const ExportedJob& job, const Draft& draft);

}  // namespace gpu_profile::exporting
