// Imports the traces of PyTorch's profiler.
#pragma once

#include "core/import/files.hpp"
#include "core/import/kineto/trace.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::kineto {

// Leaves the drafts in `scratch_folder`. Throws if a named file gives no trace.
std::vector<Trace> convert_traces(const std::vector<importing::Candidate>& candidates,
                                  const std::string& scratch_folder, importing::LeftOut& left_out);

// Writes their recordings into `session.folder`, and sets its launch. Throws if they cannot be of one job.
void import_traces(std::vector<Trace> traces, Session& session);

}  // namespace gpu_profile::kineto
