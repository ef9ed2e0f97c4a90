// A folder with one OTF2 archive of all ranks. It is only built where the OTF2 library is there.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

std::unique_ptr<Exporter> to_otf2(const ExportedJob& job, const Draft& draft);

}  // namespace gpu_profile::exporting
