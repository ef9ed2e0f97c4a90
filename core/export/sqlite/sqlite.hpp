// The tables of Nsight Systems' SQLite export, for all ranks in one database. Tools that read them expect
// one host and join on single columns, so processes, devices and correlations get ids unique in the job.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_sqlite(const ExportedJob& job, const Draft& draft);

}  // namespace gpu_profile::exporting
