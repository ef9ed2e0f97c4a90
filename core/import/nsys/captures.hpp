// Imports the SQLite exports of Nsight Systems, and our own.
#pragma once

#include "core/import/files.hpp"
#include "core/import/nsys/capture.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::nsys {

// Both keep what they unpack and sort in `scratch_folder`. This throws if a named file cannot be used.
std::vector<Capture> survey_captures(const std::vector<importing::Candidate>& databases,
                                     const std::string& scratch_folder, importing::LeftOut& left_out);

// Writes their recordings into `session.folder`, and sets its launch. Throws if they cannot be of one job.
void import_captures(std::vector<Capture> captures, const std::string& scratch_folder, Session& session);

}  // namespace gpu_profile::nsys
