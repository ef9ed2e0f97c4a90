// The recordings that have no orderly end: how their processes ended, and how much is missing.
#pragma once

#include "core/model/summary.hpp"

namespace gpu_profile {

// "was killed by SIGSEGV (signal 11)", with "were" for `several`.
std::string how_it_ended(const ProcessInfo& process, const Inventory& inventory, bool several);

// Whether the summary lacks something of that rank for this reason.
bool is_cut(const RankSummary& rank, const Inventory& inventory, const Summary& summary);

// One problem for all such ranks, with a few sentences for each group that fared alike.
std::optional<Problem> cut_recordings(const Inventory& inventory, const Summary& summary);

}  // namespace gpu_profile
