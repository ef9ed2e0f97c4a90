// The first pass over an export: its processes that used a GPU, their times, and what tells their ranks.
#pragma once

#include "core/base/fields.hpp"
#include "core/import/nsys/database.hpp"
#include "core/import/wall_clocks.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile::nsys {

using importing::Span;

// A global id has a thread's id in its lowest 24 bits, and its process's in the next 24.
inline constexpr int id_bits = 24;
inline constexpr uint32_t id_mask = (1U << id_bits) - 1;

// The tables of GPU work.
inline constexpr const char* kernel_table = "CUPTI_ACTIVITY_KIND_KERNEL";
inline constexpr const char* copy_table = "CUPTI_ACTIVITY_KIND_MEMCPY";
inline constexpr const char* memset_table = "CUPTI_ACTIVITY_KIND_MEMSET";
inline constexpr const char* graph_table = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
inline constexpr const char* call_table = "CUPTI_ACTIVITY_KIND_RUNTIME";

struct CapturedGpu {
  recording::Device device;
  int64_t place = 0;  // among the GPUs of its host
  uint64_t bytes = 0;
};

struct ToldRank {
  int rank = 0;
  int world_size = 0;  // 0 if it is not known
};

// What the recording behind an export of ours lacked. Its times are within its process's span.
struct Shortfall {
  std::optional<int64_t> whole_until;  // if it was cut off
  std::string untimed;                 // as the fact of that name
  int64_t untimed_since = 0;
  uint64_t dropped = 0;
  int64_t dropped_at = 0;
};

struct CapturedProcess {
  uint32_t id = 0;  // as in the file's global ids
  int pid = 0;
  std::string host;  // empty if it is not known
  Span span;         // of its events with valid times, in the file's time
  uint64_t work = 0, untimed = 0;
  bool has_whole_graphs = false, calls_nccl = false;
  std::map<uint32_t, CapturedGpu> gpus;  // those that it gave work, by the file's id
  std::map<int64_t, std::string> domains;
  std::vector<recording::Communicator> communicators;
  std::set<uint64_t> whole_communicators;  // those of which the file has every call
  importing::TraceMeetings meetings;
  Fields facts;
  std::optional<ToldRank> launcher_rank;  // as MPI or our own export has it

  Fields exported;  // what an export of ours says of it, beside its facts
  Shortfall shortfall;

  // These are settled for the whole job.
  int rank = 0;
  int64_t shift_ns = 0;  // of its wall clock
};

struct Capture {
  std::string path;
  bool is_ours = false;     // gpu-profile export wrote it
  bool has_process = true;  // its GPU work says which process it is of
  int64_t base_ns = 0;      // what puts its times on the wall clock
  int64_t origin_ns = 0;    // the file's time of the session's start
  int64_t duration_ns = 0;  // of the session; 0 if it is not known
  int64_t system_clock_ns =
      0;             // the host's time since its boot, at the session's start; 0 if it is not known
  Fields variables;  // those of its environment that may tell a rank
  Fields about;      // of its export
  bool lacks_payloads = false;
  std::map<uint32_t, CapturedProcess> processes;  // by id; there is one at least

  // SQL for the id of the process in a column of global ids.
  [[nodiscard]] std::string process_in(const std::string& column) const {
    return has_process ? "(ifnull([" + column + "], 0) >> 24 & 16777215)" : "0";
  }
};

// Throws Refusal.
Capture survey_capture(Database& database, const std::string& path);

}  // namespace gpu_profile::nsys
