// The names under which the export says what an import needs beside the events. They are never renamed.
#pragma once

#include <array>

#include "core/base/fields.hpp"
#include "core/base/intervals.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile::exporting {

struct ExportedRank;

Fields facts_of_rank(const ExportedRank& rank, Interval window);

namespace rank_fact {

// ---- In RANK_FACTS. It also has these facts of a recording, and those of versions, variables and problems.
inline constexpr std::array of_process{recording::fact::program, recording::fact::mpi,
                                       recording::fact::reduced, recording::fact::imported,
                                       recording::fact::cpus,    recording::fact::mean_input};
// Its words as fields, each under its place from 0.
inline constexpr const char* command = "command";
// These are nanoseconds from the launch.
inline constexpr const char *window_start = "window.start", *window_end = "window.end";
inline constexpr const char *alive_start = "alive.start", *alive_end = "alive.end";
// If its host's clock was measured: the host's number among the nodes, and the error in nanoseconds.
inline constexpr const char *node = "clock.node", *clock_error = "clock.error";

// ---- In META_DATA_EXPORT
inline constexpr const char* world_size = "JOB_RANKS";
// Followed by the name of one of the options that the reports depend on.
inline constexpr const char* option_prefix = "JOB_OPTION:";
inline constexpr std::array kept_options{"step", "label", "user-code"};

}  // namespace rank_fact
}  // namespace gpu_profile::exporting
