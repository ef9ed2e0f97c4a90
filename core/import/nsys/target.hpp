// What an export says of its session, and of the host, the GPUs and the processes that it was recorded on.
#pragma once

#include "core/import/nsys/capture.hpp"

namespace gpu_profile::nsys {

// Who wrote the file, and how its times are to be read.
void read_session(Database& database, Capture& capture);

// Describes the processes that `capture` has. Of the environment it keeps only what may tell a rank.
void read_target(Database& database, Capture& capture);

void set_thread_name(CapturedProcess& process, uint32_t thread, std::string_view name);

// Nothing if they cannot be a rank and its job's size. The size may be 0.
std::optional<ToldRank> told_rank(int64_t rank, int64_t world_size);

// A variable that may hold a rank, and one that then holds the job's size. The first that tells is used.
inline constexpr std::array<std::pair<const char*, const char*>, 5> rank_variables{{
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
}};
// These order the files where each has the ranks of a node.
inline constexpr std::array node_variables{"NODE_RANK", "SLURM_NODEID"};

}  // namespace gpu_profile::nsys
