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
// If its recording was cut off: until when that is whole, and how it ended, as the fields of a ProcessEnd.
inline constexpr const char *whole_until = "whole.until", *ending = "ending";
// If it has work without times: the value of the recording's fact `untimed`, and that fact's time.
inline constexpr const char *untimed = "untimed", *untimed_since = "untimed.since";
// If there were any, the records that were dropped in the window; and "1" if its recording is damaged.
inline constexpr const char *dropped = "dropped", *damaged = "damaged";
// If its host's clock was measured: the host's number among the nodes, and the error in nanoseconds.
inline constexpr const char *node = "clock.node", *clock_error = "clock.error";

// ---- In META_DATA_EXPORT
inline constexpr const char* world_size = "JOB_RANKS";
// Followed by the name of one of the options that the reports depend on.
inline constexpr const char* option_prefix = "JOB_OPTION:";
inline constexpr std::array kept_options{"step", "label", "user-code"};

}  // namespace rank_fact
}  // namespace gpu_profile::exporting
