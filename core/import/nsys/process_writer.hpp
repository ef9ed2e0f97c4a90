// Writes one process's recording, from events that come in the order of time. The report can then read it in
// pieces. Times are the file's own.
#pragma once

#include <queue>

#include "core/import/nsys/ranks.hpp"
#include "core/recording/dictionary.hpp"
#include "core/recording/writer.hpp"
#include "core/session/session.hpp"

namespace gpu_profile::nsys {

// All of it throws if it cannot write.
class ProcessWriter {
 public:
  ProcessWriter(const Session& session, const CapturedJob& job, const Capture& capture,
                const CapturedProcess& written);

  const CapturedProcess& process;

  // Only times that it holds may be given to the other functions.
  [[nodiscard]] bool holds(Span span) const { return span.start <= span.end && process.span.holds(span); }
  [[nodiscard]] recording::Ticks ticks(int64_t time) const { return anchor(time).ticks; }
  static recording::Ticks length(Span span) { return static_cast<recording::Ticks>(span.end - span.start); }

  // An id is valid until the next `advance`.
  recording::Id id_of(const auto& entry) { return dictionary_.id_of(entry); }
  void add(auto row) { batch_.add(std::move(row)); }
  // A range that ends after the process does has never ended. Calls of MPI inside another are left out.
  void add_range(std::string_view domain, std::string_view name, uint32_t thread, Span span);

  // Says that all that was called or launched before `time` has been added. It may be any time.
  void advance(int64_t time);
  void finish();

 private:
  struct RangeEnd {
    int64_t time;
    uint32_t thread;
    std::string_view domain;  // static
    uint64_t pairing;

    bool operator<(const RangeEnd& other) const { return time > other.time; }
  };

  [[nodiscard]] recording::Anchor anchor(int64_t time) const;
  void end_ranges(int64_t until);
  void write_chunk();

  int64_t base_ns_, job_start_ns_, now_;
  recording::Writer writer_;
  recording::Batch batch_;
  recording::Dictionary dictionary_{batch_};
  bool stands_alone_ = false;
  std::priority_queue<RangeEnd> ends_;
  uint64_t ranges_ = 0;
  std::map<uint32_t, int64_t> in_mpi_until_;  // by thread
};

}  // namespace gpu_profile::nsys
