// The second pass over an export. A feed turns the rows of one table into those of a recording. All feeds are
// sorted by process and then by time, and are merged, so that no table is ever in memory.
#pragma once

#include <functional>

#include "core/import/nsys/process_writer.hpp"

namespace gpu_profile::nsys {

struct Feed {
  enum class Order : uint8_t {
    time,
    launches,  // it has the CUDA calls, by time
    launch,    // it is by correlation id, and a row is due as soon as its call has been taken
  };
  using Take = std::function<void(const Rows&, ProcessWriter&)>;

  // Its first columns are the process, the start, the end, and the thread's global id or a correlation id.
  Rows rows;
  Take take;
  Order order = Order::time;
};

inline Span span_in(const Rows& row) {
  return row.has(1) && row.has(2) ? Span{row.number(1), row.number(2)} : Span();
}

inline uint32_t thread_in(const Rows& row) {
  return row.small(3) & id_mask;
}

// The correlation id of a CUDA call is the first of its own columns.
inline constexpr int call_correlation_column = 4;

// What lasts while the feeds of one file do.
struct Feeds {
  Database& database;
  const Capture& capture;
  std::vector<Feed> all{};

  // Events of the host's threads. `columns` follow the first four, and `tail` may choose rows.
  void add_of_threads(const std::string& table, const std::string& columns, Feed::Take take,
                      const std::string& tail = "");
  // Events of a process, whose fourth column is their correlation id.
  void add_of_process(const std::string& table, const std::string& columns, Feed::Take take,
                      Feed::Order order = Feed::Order::time);
};

void add_cuda_feeds(Feeds& feeds);
void add_memory_feeds(Feeds& feeds);
void add_nvtx_feeds(Feeds& feeds);
void add_mpi_feeds(Feeds& feeds);

// Writes the recordings of a capture's processes into `session.folder`. Throws Refusal for the file.
void write_capture(Database& database, const Session& session, const CapturedJob& job,
                   const Capture& capture);

}  // namespace gpu_profile::nsys
