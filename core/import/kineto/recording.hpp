// The second pass of an import: the drafts of each rank become its recording.
#pragma once

#include "core/import/kineto/ranks.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::kineto {

// Writes into `session.folder`, and throws if it cannot.
void write_rank_recording(const Session& session, const TracedJob& job, const TracedRank& rank);

}  // namespace gpu_profile::kineto
