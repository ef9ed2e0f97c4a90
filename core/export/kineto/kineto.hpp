// A folder with a trace for each rank, as PyTorch's profiler writes them.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_kineto(const ExportedJob& job, const Draft& draft);

}  // namespace gpu_profile::exporting
