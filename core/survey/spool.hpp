// Writing into the site's spool, a folder in which every user writes. docs/security.md has the reasoning.
#pragma once

#include "core/session/session.hpp"

namespace gpu_profile {

inline constexpr std::string_view digest_suffix = ".digest.json";
inline constexpr std::string_view metrics_suffix = ".prom";

// Tells a profile from any other, also from that of the same step before a requeue.
std::string profile_id(const Session& session);

// What follows the folder's name in a sentence, if users could not write in it or could spoil each other's
// files there.
std::optional<std::string> why_spool_is_unfit(const std::string& spool);

// Replaces the profile's files in the spool, which are given by their suffixes, and returns when that is done
// or the spool's disk has not answered for a second. A spool that is missing, unfit or full is passed over.
void leave_in_spool(const Session& session, const Fields& files);

}  // namespace gpu_profile
