#include "core/import/nsys/feeds.hpp"

#include "core/import/nsys/own_export.hpp"

namespace gpu_profile::nsys {
namespace {

class FeedMerger {
 public:
  explicit FeedMerger(std::vector<Feed>& feeds) {
    for (Feed& feed : feeds) {
      heads_.push_back({&feed});
      step(heads_.back());
    }
  }

  // Processes have to come in the order of their ids. The rows of those that are left out are skipped.
  void write(ProcessWriter& writer) {
    const int64_t process = writer.process.id;
    for (Head& head : heads_) {
      while (head.process < process) step(head);
    }
    for (uint32_t launched = 0;;) {
      const auto due = [&](const Head& head) {
        const bool is_launched = head.feed->order == Feed::Order::launch && head.correlation <= launched;
        return std::pair(head.process, is_launched ? INT64_MIN : head.time);
      };
      const auto next = std::ranges::min_element(heads_, {}, due);
      if (next == heads_.end() || next->process != process) return writer.finish();
      // A time that is not valid must not pass for the present.
      const int64_t time = due(*next).second;
      writer.advance(writer.holds({time, time}) ? time : INT64_MIN);
      if (next->feed->order == Feed::Order::launches) launched = std::max(launched, next->correlation);
      next->feed->take(next->feed->rows, writer);
      step(*next);
    }
  }

 private:
  struct Head {
    Feed* feed;
    int64_t process = 0, time = 0;  // the process is INT64_MAX after the last row
    uint32_t correlation = 0;
  };

  static void step(Head& head) {
    Rows& rows = head.feed->rows;
    if (!rows.next()) {
      head.process = INT64_MAX;
      return;
    }
    head.process = rows.number(0);
    head.time = rows.has(1) ? rows.number(1) : INT64_MAX;
    if (head.feed->order != Feed::Order::time)
      head.correlation = rows.small(head.feed->order == Feed::Order::launch ? 3 : call_correlation_column);
  }

  std::vector<Head> heads_;
};

}  // namespace

// Of two with the same start the outer comes first, and otherwise the one that was written first.
void Feeds::add_of_threads(const std::string& table, const std::string& columns, Feed::Take take,
                           const std::string& tail) {
  all.push_back({database.query(table, "SELECT " + capture.process_in("globalTid") +
                                           ", [start] + 0, [end] + 0, [globalTid], " + columns + " FROM [] " +
                                           tail + " ORDER BY 1, 2, 3 DESC, rowid"),
                 std::move(take)});
}

void Feeds::add_of_process(const std::string& table, const std::string& columns, Feed::Take take,
                           Feed::Order order) {
  if (!database.has(call_table, "correlationId")) order = Feed::Order::time;
  all.push_back({database.query(table, "SELECT " + capture.process_in("globalPid") +
                                           ", [start] + 0, [end] + 0, [correlationId] & 4294967295, " +
                                           columns + " FROM [] ORDER BY " +
                                           (order == Feed::Order::launch ? "1, 4, 2" : "1, 2, rowid")),
                 std::move(take), order});
}

void write_capture(Database& database, const Session& session, const CapturedJob& job,
                   const Capture& capture) {
  Feeds feeds{database, capture};
  for (const auto add : {add_nvtx_feeds, add_mpi_feeds, add_cuda_feeds, add_memory_feeds}) add(feeds);
  if (capture.is_ours) add_own_feeds(feeds);
  FeedMerger merger(feeds.all);
  for (const auto& [id, process] : capture.processes) {
    ProcessWriter writer(session, job, capture, process);
    merger.write(writer);
  }
}

}  // namespace gpu_profile::nsys
