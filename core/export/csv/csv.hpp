// A CSV file with one row for each event.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_csv(const ExportedJob& job, const Draft& draft);
std::unique_ptr<Exporter> to_csv_on_stdout(const ExportedJob& job);

}  // namespace gpu_profile::exporting
