// What the numbers and names in a trace stand for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/import/names.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile::kineto {

// The rank or size in `text`, if it is one.
std::optional<int> rank_number(std::string_view text);

// 0 if `text` is no number.
uint32_t small_number(std::string_view text);

// Old versions write ids as "25738" or "stream 7". Other text is hashed.
uint32_t id_number(std::string_view text);

// Nothing beyond what a profile's times can hold.
std::optional<int64_t> nanoseconds_of(std::string_view microseconds);

// Whether a call of CUDA or HIP, by the name that the trace has for it, gives the GPU work or waits for it.
bool is_kept_call(std::string_view name);

// Of "Memcpy HtoD (Pinned -> Device)", or of "CopyHostToDevice" as ROCm used to write it.
std::pair<recording::Memory, recording::Memory> copy_ends(std::string_view name);

// "python" of "thread 4037 (python)".
std::string_view plain_thread_name(std::string_view name);

}  // namespace gpu_profile::kineto
