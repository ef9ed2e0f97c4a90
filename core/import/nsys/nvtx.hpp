// The rows of NVTX_EVENTS, as both passes read them.
#pragma once

#include "core/import/nsys/capture.hpp"
#include "core/import/nsys/payloads.hpp"

namespace gpu_profile::nsys {

inline constexpr const char* nvtx_table = "NVTX_EVENTS";

// Of ENUM_NSYS_EVENT_TYPE. Ranges have types of their own if nsys import took them from an NVTXT file.
enum class NvtxType : uint8_t {
  mark = 34,
  thread_name = 39,
  push_pop = 59,
  start_end = 60,
  imported_push_pop = 70,
  imported_start_end = 71,
  domain = 75
};

// Refers to the row that `rows` is at.
class NvtxRow {
 public:
  // Its first two columns are those of any feed.
  static std::string select(const Capture& capture);

  NvtxRow(const Rows& rows, Database& database, const Capture& capture)
      : rows_(rows), database_(database), capture_(capture) {}

  [[nodiscard]] bool is(NvtxType type) const { return rows_.number(4) == static_cast<int>(type); }
  [[nodiscard]] bool is_range() const {
    using enum NvtxType;
    return is(push_pop) || is(start_end) || is(imported_push_pop) || is(imported_start_end);
  }
  // It ends at INT64_MAX if the range never did.
  [[nodiscard]] Span span() const;
  [[nodiscard]] uint32_t thread() const { return rows_.small(3) & id_mask; }
  [[nodiscard]] int64_t domain_id() const { return rows_.number(5); }
  // It lasts until the database is asked for another string.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::string_view domain(const CapturedProcess& process) const;
  [[nodiscard]] bool has_payload() const { return rows_.has(9) || rows_.has(10) || rows_.has(11); }
  [[nodiscard]] Payload payload(PayloadReader& reader) const { return reader.read(rows_, 9); }

 private:
  const Rows& rows_;
  Database& database_;
  const Capture& capture_;
};

// The marks of this domain are samples of Python's stacks.
inline constexpr std::string_view python_domain = "Python Periodic Sampling";

// The fields of NCCL's payloads.
inline constexpr std::string_view communicator_field = "NCCL communicator ID",
                                  bytes_field = "Message size [bytes]";

}  // namespace gpu_profile::nsys
