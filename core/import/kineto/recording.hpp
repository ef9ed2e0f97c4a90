// The second pass of an import: the drafts of each rank become its recording.
#pragma once

#include <string>
#include <vector>

#include "core/import/kineto/ranks.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::kineto {

// Both write into `session.folder`, and throw if they cannot.
void write_rank_recording(const Session& session, const TracedJob& job, const TracedRank& rank);

// A recording of no process, which keeps these sentences about lost traces with the profile.
void write_loss_recording(const Session& session, const TracedJob& job,
                          const std::vector<std::string>& losses);

}  // namespace gpu_profile::kineto
