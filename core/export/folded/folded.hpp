// A line for each stack, as the tools that draw flame graphs read them.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_folded(const ExportedJob& job, const Draft& draft);
std::unique_ptr<Exporter> to_folded_on_stdout(const ExportedJob& job);

}  // namespace gpu_profile::exporting
