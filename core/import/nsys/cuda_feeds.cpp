// GPU work, the calls of CUDA and of its libraries, and the waits between streams.
#include "core/import/nsys/feeds.hpp"
#include "core/vendor/kernel_names.hpp"
#include "core/vendor/traced_calls.hpp"

namespace gpu_profile::nsys {
namespace {

using recording::Memory;

constexpr const char* work_columns =
    "[deviceId], [contextId], [streamId], [graphId], [graphNodeId], [finished]";
constexpr int graph_column = 7, node_column = 8, finished_column = 9, after_work = 10;

// Nothing if it has no valid time.
std::optional<recording::GpuEvent> work_in(const Rows& row, ProcessWriter& writer) {
  const Span span = span_in(row);
  const auto gpu = writer.process.gpus.find(row.small(4));
  if (!writer.holds(span) || gpu == writer.process.gpus.end()) return std::nullopt;
  // Older versions have only the node's id, whose upper half is the graph's.
  const auto graph =
      static_cast<uint32_t>(row.has(graph_column) ? row.wide(graph_column) : row.wide(node_column) >> 32);
  const bool runs = row.has(finished_column) && row.number(finished_column) == 0;
  return recording::GpuEvent{
      writer.ticks(span.start),
      ProcessWriter::length(span),
      row.small(3),
      writer.id_of(recording::Stream{0, gpu->second.device.ordinal, row.small(5), row.small(6)}),
      graph,
      runs ? recording::Progress::running : recording::Progress::finished};
}

class KernelFeed {
 public:
  static constexpr const char* columns =
      "[mangledName], [demangledName], [shortName], [gridX], [gridY], [gridZ], [blockX], [blockY], [blockZ], "
      "[registersPerThread], [staticSharedMemory], [dynamicSharedMemory], [kernels], [threads]";

  explicit KernelFeed(Database& database) : database_(database) {}

  void operator()(const Rows& row, ProcessWriter& writer) {
    const auto work = work_in(row, writer);
    if (!work) return;
    const auto own = [&](int column) { return row.small(after_work + column); };
    const std::string& name = name_in(row);
    if (name == "[kernels]")
      return writer.add(recording::Kernel{*work, 0, own(12), row.wide(after_work + 13)});
    const recording::LaunchConfig config{
        0, writer.id_of(name), own(3), own(4), own(5), own(6), own(7), own(8), own(9), own(10) + own(11)};
    const bool keeps_node = row.has(node_column) && may_be_nccl(name);
    writer.add(
        recording::Kernel{*work, writer.id_of(config), 0, 0, keeps_node ? row.small(node_column) + 1 : 0});
  }

 private:
  // Nsight Systems spells names in its own way, with "(int)4" and "<unnamed>". The mangled name gives the one
  // that a profile of ours has, so that the two can be compared.
  const std::string& name_in(const Rows& row) {
    constexpr size_t most_known = 1 << 16;
    const auto id_in = [&](int column) {
      return row.has(after_work + column) ? row.number(after_work + column) : -1;
    };
    const std::array ids{id_in(0), id_in(1), id_in(2)};
    if (chosen_.size() > most_known) chosen_.clear();
    const auto [chosen, is_new] = chosen_.try_emplace(ids);
    if (is_new) {
      const std::string brief = database_.string(ids[2]), mangled = database_.string(ids[0]);
      const bool fits = mangled.starts_with("_Z") && mangled.find(brief) != std::string::npos &&
                        demangle(mangled) != mangled;
      chosen->second = fits ? ids[0] : database_.string(ids[1]).empty() ? ids[2] : ids[1];
    }
    return database_.string(chosen->second);
  }

  Database& database_;
  std::map<std::array<int64_t, 3>, int64_t> chosen_;
};

void take_graph(const Rows& row, ProcessWriter& writer) {
  const auto work = work_in(row, writer);
  if (!work) return;
  const recording::Id name = writer.id_of("[CUDA graph " + std::to_string(work->graph) + "]");
  writer.add(recording::Kernel{*work, writer.id_of(recording::LaunchConfig{0, name})});
}

// `kind` is of ENUM_CUDA_MEM_KIND. Where it does not tell, the direction of the copy may.
Memory memory_in(const Rows& row, int column, Memory otherwise) {
  constexpr std::array kinds{Memory::pageable, Memory::pinned, Memory::device, Memory::device,
                             Memory::managed,  Memory::device, Memory::managed};
  return row.has(column) && row.wide(column) < kinds.size() ? kinds.at(row.wide(column)) : otherwise;
}

void take_copy(const Rows& row, ProcessWriter& writer) {
  using enum Memory;
  // By ENUM_CUDA_MEMCPY_OPER. The kinds after these are the migrations of unified memory.
  constexpr std::array<std::pair<Memory, Memory>, 11> directions{{{unknown, unknown},
                                                                  {host, device},
                                                                  {device, host},
                                                                  {host, device},
                                                                  {device, host},
                                                                  {device, device},
                                                                  {device, device},
                                                                  {device, device},
                                                                  {device, device},
                                                                  {host, host},
                                                                  {device, peer}}};
  const uint64_t kind = row.wide(after_work + 1);
  const auto work = kind < directions.size() ? work_in(row, writer) : std::nullopt;
  if (!work) return;
  const auto [from, to] = directions.at(kind);
  writer.add(recording::Copy{*work, row.wide(after_work), memory_in(row, after_work + 2, from),
                             to == peer ? peer : memory_in(row, after_work + 3, to)});
}

void take_memset(const Rows& row, ProcessWriter& writer) {
  if (const auto work = work_in(row, writer))
    writer.add(recording::Copy{*work, row.wide(after_work), Memory::fill,
                               memory_in(row, after_work + 1, Memory::device)});
}

// The report finds a record's time from the calls around its correlation id.
void take_event_record(const Rows& row, ProcessWriter& writer) {
  writer.add(recording::EventMark{row.small(3), row.small(4), row.wide(5)});
}

void take_stream_wait(const Rows& row, ProcessWriter& writer) {
  constexpr int stream_wait_event = 2;  // of ENUM_CUPTI_SYNC_TYPE
  if (row.number(6) == stream_wait_event && writer.holds(span_in(row)))
    writer.add(recording::EventWait{writer.ticks(row.number(1)), row.small(4), row.wide(5)});
}

}  // namespace

void add_cuda_feeds(Feeds& feeds) {
  Database& database = feeds.database;
  const auto take_call = [&database, keeps_all = feeds.capture.is_ours](const Rows& row,
                                                                        ProcessWriter& writer) {
    const Span span = span_in(row);
    const std::string& whole = database.string(row.number(5));
    const std::string_view name = keeps_all ? whole : plain_call_name(whole);
    if (!writer.holds(span) || !(keeps_all || is_traced_call(name))) return;
    writer.add(recording::CudaCall{writer.ticks(span.start), ProcessWriter::length(span),
                                   row.small(call_correlation_column), thread_in(row), writer.id_of(name)});
  };
  feeds.add_of_threads(call_table, "[correlationId], [nameId]", take_call);
  feeds.all.back().order = Feed::Order::launches;

  const auto add_work = [&](const char* table, const std::string& columns, Feed::Take take) {
    feeds.add_of_process(table, work_columns + (", " + columns), std::move(take), Feed::Order::launch);
  };
  add_work(kernel_table, KernelFeed::columns, KernelFeed(database));
  add_work(graph_table, "0", take_graph);
  add_work(copy_table, "[bytes], [copyKind], [srcKind], [dstKind]", take_copy);
  add_work(memset_table, "[bytes], [memKind]", take_memset);

  // Newer versions record events only with --cuda-event-trace=true, and the waits say nothing without them.
  constexpr const char* event_table = "CUPTI_ACTIVITY_KIND_CUDA_EVENT";
  if (database.query(event_table, "SELECT 1 FROM []").next()) {
    feeds.add_of_process(event_table, "[streamId], [eventId]", take_event_record, Feed::Order::launch);
    feeds.add_of_process("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "[streamId], [eventId], [syncType]",
                         take_stream_wait);
  }

  for (const char* table : {"CUBLAS_EVENTS", "CUDNN_EVENTS"}) {
    feeds.add_of_threads(table, "[nameId]", [&database](const Rows& row, ProcessWriter& writer) {
      if (const Span span = span_in(row); writer.holds(span)) {
        writer.add(recording::LibraryCall{writer.ticks(span.start), ProcessWriter::length(span),
                                          thread_in(row), writer.id_of(database.string(row.number(4)))});
      }
    });
  }
}

}  // namespace gpu_profile::nsys
