#include "core/import/nsys/nvtx.hpp"

#include <fmt/core.h>

namespace gpu_profile::nsys {

// Nsight Systems 2026.1 writes a range that never ended on the host's clock, and not on the session's. That
// puts it after the session's end, where nothing else is.
std::string NvtxRow::select(const Capture& capture) {
  const int64_t clock = capture.system_clock_ns;
  const bool can_tell = capture.duration_ns > 0 && clock > capture.duration_ns;
  const std::string is_misplaced = can_tell ? fmt::format("[start] - {} BETWEEN {} AND {}", capture.origin_ns,
                                                          clock, clock + capture.duration_ns)
                                            : "0";
  return fmt::format(
      "SELECT {0}, [start] - CASE WHEN {1} THEN {2} ELSE 0 END, [end] + 0, [globalTid], ifnull([eventType], "
      "59), "
      "[domainId], [text], [textId], {1} OR [ended] = 0, {3} FROM []",
      capture.process_in("globalTid"), is_misplaced, clock, PayloadReader::columns);
}

// Other versions let such a range end with the session.
Span NvtxRow::span() const {
  const bool ends_with_session =
      capture_.duration_ns > 0 && rows_.number(2) == capture_.origin_ns + capture_.duration_ns;
  const bool has_ended = rows_.has(2) && rows_.number(8) == 0 && !ends_with_session;
  return {rows_.number(1), has_ended ? rows_.number(2) : INT64_MAX};
}

std::string_view NvtxRow::name() const {
  const std::string_view text = rows_.text(6).substr(0, recording::max_name_size);
  return text.empty() && rows_.has(7) ? database_.string(rows_.number(7)) : text;
}

std::string_view NvtxRow::domain(const CapturedProcess& process) const {
  if (domain_id() == 0) return "";
  if (capture_.is_ours) return domain_id() == 1 ? "NCCL" : recording::mpi_domain_name;
  if (const auto named = process.domains.find(domain_id()); named != process.domains.end())
    return named->second;
  // An export of a part of the time lacks the making of the domains.
  return name().starts_with("nccl") ? "NCCL" : "";
}

}  // namespace gpu_profile::nsys
