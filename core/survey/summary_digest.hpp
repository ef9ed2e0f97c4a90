// The digest of a job that is running, or whose reports have just been built.
#pragma once

#include "core/model/summary.hpp"
#include "core/model/watch.hpp"
#include "core/session/session.hpp"
#include "core/survey/digest.hpp"

namespace gpu_profile {

Digest digest_of(const Summary& summary);
Digest digest_of(const Session& session, const RunWatch& watch);

}  // namespace gpu_profile
