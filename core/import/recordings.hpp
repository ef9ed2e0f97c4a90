// What the recordings of all imports have in common.
#pragma once

#include <string>
#include <vector>

#include "core/base/descriptor.hpp"
#include "core/recording/batch.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::importing {

// These two bound the memory of a conversion. A chunk of this size still compresses well.
inline constexpr size_t rows_in_chunk = 1U << 16;
inline constexpr size_t dictionary_size = 16U << 20;
// A real thread's or device's name has far fewer letters, and a forged one must not fill a fact.
inline constexpr size_t longest_short_name = 256;

// Ticks and the monotonic clock are nanoseconds from just before the job's first event, since tick 0 means
// none. Both arguments are on the wall clock.
recording::Anchor anchor_at(int64_t wall_ns, int64_t job_start_ns);

Fields common_facts(const Session& session, const char* role, const std::string& host);
void add_facts(recording::Batch& batch, recording::Ticks time, const Fields& facts);

// These add the facts of a rank's place in the job, and of problems that any import may have.
void set_rank_facts(Fields& facts, int pid, int rank, int world_size);
void set_shifted_clock_fact(Fields& facts, Time largest_shift);
// Each of `counts` is like "3 in a.json".
void set_untimed_fact(Fields& facts, const std::vector<std::string>& counts);

// Keeps a fact short however many traces there are.
std::string join_first(std::vector<std::string> parts, std::string_view separator);

// These write into `session.folder`, and throw if they cannot.
Descriptor create_rank_file(const Session& session, const std::string& host, int pid);
// A recording of no process, which keeps these sentences about lost traces with the profile.
void write_loss_recording(const Session& session, const std::vector<std::string>& losses);

}  // namespace gpu_profile::importing
