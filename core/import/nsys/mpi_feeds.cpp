// The calls of MPI that our collector traces too, with their communicators and messages.
#include "core/import/nsys/feeds.hpp"
#include "core/model/communicators.hpp"
#include "core/vendor/mpi_functions.hpp"

namespace gpu_profile::nsys {
namespace {

using recording::MessageRole;
using recording::MpiMessage;

// A real process has far fewer at a time.
constexpr size_t most_open_requests = 1 << 16, most_mpi_channels = 1 << 16;

struct MpiCommunicator {
  uint64_t id = 0;  // equal on all its ranks; 0 if it is not known
  int64_t size = 0, rank = -1;
};

class MpiCommunicators {
 public:
  // A duplicate has only its parent. Before 2025 there is no id, so it is made from how the communicator was.
  explicit MpiCommunicators(Database& database) {
    constexpr size_t most = 1 << 20;
    std::map<std::pair<int64_t, uint64_t>, uint64_t> duplicates;  // by rank and parent
    for (Rows row =
             database.query("MPI_COMMUNICATORS",
                            "SELECT [rank], [commHandle], [timestamp], [parentHandle], [size], [localRank], "
                            "[groupRoot], [groupRootUid], [commUid] FROM [] ORDER BY 3");
         row.next() && made_.size() < most;) {
      const int64_t rank = row.number(0);
      MpiCommunicator made = find(rank, row.number(3), row.number(2));
      if (row.has(4)) {
        const uint64_t root = row.number(4) == 1 ? row.wide(0) : row.wide(6);
        made = {hash_of({made.id, row.wide(4), root, row.wide(7)}), row.number(4), row.number(5)};
      } else if (made.id != 0) {
        made.id = hash_of({made.id, duplicates[{rank, made.id}]++});
      }
      if (row.has(8)) made.id = hash_of({row.wide(8)});
      made_[{rank, row.number(1), row.number(2)}] = made;
    }
  }

  // A handle is used again once its communicator has been freed.
  [[nodiscard]] MpiCommunicator find(int64_t rank, int64_t handle, int64_t time) const {
    const auto after = made_.upper_bound({rank, handle, time});
    if (after == made_.begin()) return {};
    const auto& [key, made] = *std::prev(after);
    return std::get<0>(key) == rank && std::get<1>(key) == handle ? made : MpiCommunicator();
  }

 private:
  std::map<std::tuple<int64_t, int64_t, int64_t>, MpiCommunicator> made_;  // by rank, handle and time
};

class MpiFeed {
 public:
  static constexpr const char* columns =
      "[textId], [requestHandle], [commHandle], [commUid], [size], [recvSize], [tag], [remoteRank]";

  explicit MpiFeed(Database& database) : database_(database), communicators_(database) {}

  // A call has a row for each of its requests, and an exchange one for each peer.
  void take(const Rows& row, ProcessWriter& writer) {
    const Span span = span_in(row);
    const auto function =
        std::ranges::find(mpi_functions, database_.string(row.number(4)), &MpiFunction::name);
    if (function == mpi_functions.end() || !writer.holds(span) || !writer.process.launcher_rank) return;
    if (std::exchange(process_, writer.process.id) != writer.process.id) {
      requests_.clear();
      counts_.clear();
    }
    const bool is_first_row = std::exchange(latest_[thread_in(row)], span.start) != span.start;
    if (is_first_row && !function->persists && !function->polls && function->does != Does::free)
      writer.add_range(recording::mpi_domain_name, function->name, thread_in(row), span);
    const recording::Ticks time = writer.ticks(span.start);
    switch (function->does) {
      case Does::send: return post(message_in(row, MessageRole::send, writer), *function, row, writer);
      case Does::receive: return post(message_in(row, MessageRole::receive, writer), *function, row, writer);
      case Does::exchange: return add_exchange(row, is_first_row, *function, writer);
      case Does::collective: return add_collective(row, *function, writer);
      case Does::start: return start(row.number(5), time, writer);
      case Does::all: return function->polls ? void() : complete(row.number(5), time, writer);
      default: return;
    }
  }

 private:
  using Does = MpiFunction::Does;
  struct Request {
    MpiMessage row;
    bool persists = false;
  };

  MpiCommunicator communicator_in(const Rows& row, const ProcessWriter& writer) const {
    const MpiCommunicator known =
        communicators_.find(writer.process.launcher_rank->rank, row.number(6), row.number(1));
    return known.id == 0 && row.has(7) ? MpiCommunicator{hash_of({row.wide(7)})} : known;
  }

  // The report numbers the messages of a channel by itself, and checks them by their times.
  MpiMessage message_in(const Rows& row, MessageRole role, const ProcessWriter& writer) const {
    const MpiCommunicator communicator = communicator_in(row, writer);
    MpiMessage message{.time = writer.ticks(row.number(1)),
                       .communicator = communicator.id,
                       .bytes = role == MessageRole::send ? row.wide(8) : 0,
                       .size = static_cast<uint32_t>(communicator.size)};
    // A receive from any rank or with any tag does not say what it got.
    if (communicator.rank < 0 || !row.has(11) || row.number(10) < 0 || row.number(11) < 0) return message;
    const auto own = static_cast<uint64_t>(communicator.rank);
    message.role = role;
    message.channel = role == MessageRole::send ? hash_of({communicator.id, own, row.wide(11), row.wide(10)})
                                                : hash_of({communicator.id, row.wide(11), own, row.wide(10)});
    return message;
  }

  // The receive's row spans the call. The send's has no length, and is left out where both have one peer.
  void add_exchange(const Rows& row, bool is_first_row, const MpiFunction& function, ProcessWriter& writer) {
    if (is_first_row) post(message_in(row, MessageRole::receive, writer), function, row, writer);
    if (!is_first_row || row.number(12) == 1)
      post(message_in(row, MessageRole::send, writer), function, row, writer);
  }

  // Nsight Systems gives the sum over all ranks. Only these sizes are known to follow from that.
  void add_collective(const Rows& row, const MpiFunction& function, ProcessWriter& writer) {
    const MpiCommunicator communicator = communicator_in(row, writer);
    const std::string_view name = function.name;
    const bool blocks = function.request < 0;
    MpiMessage message{.time = writer.ticks(row.number(1)),
                       .communicator = communicator.id,
                       .size = static_cast<uint32_t>(communicator.size),
                       .role = blocks ? MessageRole::blocking : MessageRole::collective};
    if (name.ends_with("cast")) message.bytes = row.wide(9);
    if ((name.ends_with("llreduce") || name.ends_with("llgather")) && communicator.size > 0)
      message.bytes = row.wide(8) / static_cast<uint64_t>(communicator.size);
    if (blocks) {
      writer.add(recording::NcclCall{message.time, thread_in(row), writer.id_of(name), communicator.id});
    } else if (counts_.size() < most_mpi_channels) {
      message.channel = hash_of({communicator.id, recording::checksum(name)});
      message.sequence = ++counts_[message.channel];
    }
    post(message, function, row, writer);
  }

  void post(MpiMessage message, const MpiFunction& function, const Rows& row, ProcessWriter& writer) {
    message.completes = static_cast<uint8_t>(function.request < 0);
    if (message.completes != 0) return writer.add(message);
    if (!function.persists && message.role != MessageRole::receive) writer.add(message);
    if (requests_.size() == most_open_requests) requests_.clear();
    requests_.emplace(row.number(5), Request{message, function.persists});
  }

  // Requests that were complete at once may all have the same handle. The latest is taken.
  auto request_of(int64_t handle) {
    const auto after = requests_.upper_bound(handle);
    return after != requests_.begin() && std::prev(after)->first == handle ? std::prev(after)
                                                                           : requests_.end();
  }

  void start(int64_t handle, recording::Ticks time, ProcessWriter& writer) {
    const auto request = request_of(handle);
    if (request == requests_.end()) return;
    request->second.row.time = time;
    if (request->second.row.role == MessageRole::send) writer.add(request->second.row);
  }

  void complete(int64_t handle, recording::Ticks time, ProcessWriter& writer) {
    const auto request = request_of(handle);
    if (request == requests_.end()) return;
    MpiMessage message = request->second.row;
    message.posted_before = time - std::min(time, message.time);
    message.time = time;
    message.completes = 1;
    writer.add(message);
    if (!request->second.persists) requests_.erase(request);
  }

  Database& database_;
  MpiCommunicators communicators_;
  std::optional<uint32_t> process_;
  std::multimap<int64_t, Request> requests_;  // by handle
  std::map<uint64_t, uint64_t> counts_;       // of non-blocking collectives, by channel
  std::map<uint32_t, int64_t> latest_;        // the start of each thread's latest call
};

}  // namespace

void add_mpi_feeds(Feeds& feeds) {
  const auto feed = std::make_shared<MpiFeed>(feeds.database);
  const auto take = [feed](const Rows& row, ProcessWriter& writer) { feed->take(row, writer); };
  const std::string columns = MpiFeed::columns;
  feeds.add_of_threads("MPI_P2P_EVENTS", columns + ", count(*) OVER (PARTITION BY [globalTid], [start])",
                       take);
  for (const char* table : {"MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"})
    feeds.add_of_threads(table, columns + ", 1", take);
}

}  // namespace gpu_profile::nsys
