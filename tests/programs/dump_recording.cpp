// dump-recording FILE...: prints the events of recordings, one to a line, with tabs between the fields.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "core/base/text.hpp"
#include "core/recording/reader.hpp"

namespace {

using namespace gpu_profile;
using namespace gpu_profile::recording;

// "FUNCTION@FILE:LINE" for each frame, or "@MODULE+ADDRESS", the outermost first and with ";" between them.
std::string stack_text(const Frame& frame, const std::string& callers, std::map<Id, std::string>& strings) {
  return callers + (callers.empty() ? "" : ";") + strings[frame.function] + "@" + strings[frame.file] +
         (frame.address != 0 ? fmt::format("+{:x}", frame.address) : fmt::format(":{}", frame.line));
}

constexpr std::array sample_marks{"holds-gil", "collects", "call-site", "exact", "cut"};
constexpr std::array operator_marks{"backward", "forward-stack", "entry-lines"};

std::string marks_text(uint8_t marks, const auto& names) {
  std::vector<std::string> set;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if ((marks >> bit & 1) != 0) set.emplace_back(names.at(bit));
  }
  return join(set, ",");
}

void dump_memory(const Batch& batch, std::map<Id, std::string>& stacks) {
  constexpr std::array allocators{"torch", "device", "managed"};
  constexpr std::array page_events{"to-device", "to-host", "between-devices", "gpu-faults", "cpu-faults"};
  // With "|" between a frame's fields, and ";" between frames.
  const auto on_one_line = [](std::string stack) {
    std::ranges::replace(stack, '\t', '|');
    std::ranges::replace(stack, '\n', ';');
    return printable(stack);
  };
  for (const MemoryLevel& row : batch.rows<MemoryLevel>()) {
    fmt::print("level\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", row.device, row.allocated, row.reserved,
               row.least_allocated, row.most_allocated, row.most_reserved, row.retries, row.start,
               row.duration);
  }
  for (const DeviceMemory& row : batch.rows<DeviceMemory>())
    fmt::print("gpu-memory\t{}\t{}\t{}\n", row.device, row.used, row.total);
  for (const FailedAllocation& row : batch.rows<FailedAllocation>()) {
    fmt::print("refused\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n",
               allocators.at(static_cast<size_t>(row.allocator)), row.device, row.bytes, row.allocated,
               row.reserved, row.used, row.total, on_one_line(row.stack), on_one_line(row.native));
  }
  for (const Allocation& row : batch.rows<Allocation>()) {
    fmt::print("allocation\t{}\t{}\t{}\t{:x}\t{}\t{}\n", allocators.at(static_cast<size_t>(row.allocator)),
               row.device, row.bytes, row.address, stacks[row.python], stacks[row.native]);
  }
  for (const PageActivity& row : batch.rows<PageActivity>()) {
    fmt::print("pages\t{}\t{}\t{}\t{:x}\t{}\t{}\n", page_events.at(static_cast<size_t>(row.event)),
               row.device, row.amount, row.address, row.start, row.duration);
  }
}

void dump(const std::string& path) {
  constexpr std::array states{"unknown", "running", "io", "lock", "sleep", "gil", "child", "device"};
  constexpr std::array edges{"push", "pop", "start", "end", "mark"};
  constexpr std::array memories{"unknown", "pageable", "pinned", "device", "managed", "peer", "fill", "host"};
  constexpr std::array roles{"send", "receive", "probe", "collective", "blocking", "unknown"};
  constexpr std::array progress{"finished", "running", "queued"};
  const auto name_of = [](const auto& names, auto value) { return names.at(static_cast<size_t>(value)); };
  std::map<Id, std::string> strings;
  std::map<Id, LaunchConfig> configs;
  std::map<Id, std::string> stacks;
  for (Reader reader(path); reader.next();) {
    const ChunkHeader& header = reader.header();
    fmt::print("chunk\t{}\t{}\t{}\t{}\n", header.sequence, header.stored_size, header.anchor.ticks,
               header.whole_until);
    const Batch& batch = reader.tables();
    for (const String& row : batch.rows<String>()) strings[row.id] = printable(row.text);
    for (const LaunchConfig& row : batch.rows<LaunchConfig>()) configs[row.id] = row;
    for (const Frame& row : batch.rows<Frame>())
      stacks[row.id] = stack_text(row, stacks[row.caller], strings);
    for (const Fact& row : batch.rows<Fact>()) fmt::print("fact\t{}\t{}\n", row.name, printable(row.value));
    for (const Loss& row : batch.rows<Loss>())
      fmt::print("loss\t{}\t{}\n", static_cast<int>(row.cause), row.count);
    for (const ClockSample& row : batch.rows<ClockSample>())
      fmt::print("clock\t{}\t{}\t{}\n", row.monotonic_ns, row.offset_ns, row.error_ns);
    for (const Communicator& row : batch.rows<Communicator>()) {
      fmt::print("communicator\t{}\t{:x}\t{}\t{}\n", row.call, row.id, row.size, row.rank);
    }
    for (const Kernel& row : batch.rows<Kernel>()) {
      const LaunchConfig& config = configs[row.config];
      fmt::print("kernel\t{}\t{}\t{}\t{}\t{}\t{}\t{}x{}\n", strings[config.name], row.correlation, row.start,
                 row.duration, row.graph != 0 ? "graph" : "stream", name_of(progress, row.progress),
                 config.grid_x, config.block_x);
    }
    for (const Copy& row : batch.rows<Copy>()) {
      fmt::print("copy\t{}-{}\t{}\t{}\n", name_of(memories, row.from), name_of(memories, row.to),
                 row.correlation, row.bytes);
    }
    for (const CudaCall& row : batch.rows<CudaCall>()) {
      fmt::print("call\t{}\t{}\t{}\t{}\t{}\n", strings[row.name], row.correlation, row.start, row.duration,
                 row.thread);
    }
    for (const RangeEdge& row : batch.rows<RangeEdge>()) {
      fmt::print("range\t{}\t{}\t{}\t{}\t{}\t{}\n", name_of(edges, row.edge), strings[row.domain],
                 strings[row.name], row.pairing, row.time, row.thread);
    }
    for (const CounterSample& row : batch.rows<CounterSample>())
      fmt::print("counter\t{}\t{}\t{}\t{}\n", strings[row.name], row.start_ns, row.duration_ns, row.value());
    for (const ThreadSample& row : batch.rows<ThreadSample>()) {
      fmt::print("sample\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", row.start, row.duration, row.thread,
                 row.child, name_of(states, row.state), marks_text(row.marks, sample_marks),
                 strings[row.object], row.ran, row.queued, stacks[row.python], stacks[row.native]);
    }
    for (const Operator& row : batch.rows<Operator>()) {
      fmt::print("operator\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", strings[row.name], strings[row.inputs], row.start,
                 row.duration, row.thread, marks_text(row.marks, operator_marks), stacks[row.python]);
    }
    dump_memory(batch, stacks);
    for (const ClockReading& row : batch.rows<ClockReading>())
      fmt::print("gpu-clock\t{}\t{}\t{}\n", row.device, row.sm_clock_mhz, row.throttling);
    for (const EventMark& row : batch.rows<EventMark>())
      fmt::print("event-mark\t{}\t{}\t{}\n", row.event, row.stream_number,
                 row.called != 0 ? row.called : row.correlation);
    for (const EventWait& row : batch.rows<EventWait>())
      fmt::print("event-wait\t{}\t{}\t{}\n", row.event, row.stream_number, row.time);
    for (const MpiMessage& row : batch.rows<MpiMessage>()) {
      fmt::print("message\t{:x}\t{}\t{}\t{}\t{}\n", row.channel, row.sequence, name_of(roles, row.role),
                 row.completes != 0 ? "completed" : "posted", row.bytes);
    }
    for (const ReplayedCall& row : batch.rows<ReplayedCall>())
      fmt::print("replayed\t{}\t{:x}\t{}\t{}\n", strings[row.name], row.communicator, row.sequence,
                 row.bytes);
    for (const NcclCall& row : batch.rows<NcclCall>()) {
      fmt::print("nccl\t{}\t{:x}\t{}\t{}\t{}\t{}\n", strings[row.name], row.communicator, row.sequence,
                 row.bytes, row.peer, row.gpu);
    }
  }
}

}  // namespace

int main(int count, char** words) try {
  for (const char* path : std::span(words, static_cast<size_t>(count)).subspan(1)) dump(path);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "dump-recording: %s\n", error.what());
  return 1;
}
