// GPU work and the CUDA calls that launch it or wait for it, from CUPTI's activity records.
#pragma once

#include <cupti.h>

#include "core/collector/source.hpp"

namespace gpu_profile {

// Throws CollectorProblem if there is no CUPTI that will do.
std::unique_ptr<Source> attach_cupti_source(Hub& hub);

// The path of the CUPTI that the source has loaded; empty if it has none.
std::string attached_cupti_path();

// These two are for any thread. The number is that in the records of GPU work, and only for while it traces.
bool is_cupti_tracing();
std::optional<uint32_t> cupti_stream_number(CUcontext context, CUstream stream, bool is_per_thread);

// For a thread of the program that has got its first managed memory. It waits briefly until CUPTI traces the
// pages, so that their first faults are not missed.
void begin_tracing_pages() noexcept;
// From now on, that source passes the records of unified memory to `read` as it drains. It may be empty.
void read_page_records(std::function<void(const CUpti_Activity&)> read);
// CUPTI's word for why there are none, or nothing.
std::string why_pages_are_not_traced();

}  // namespace gpu_profile
