// Allocations, which --cuda-memory-usage records, and the migrations and faults of unified memory.
#include "core/import/nsys/feeds.hpp"

namespace gpu_profile::nsys {
namespace {

using recording::PageEvent;

class AllocationFeed {
 public:
  static constexpr const char* columns = "[deviceId], [address], [bytes], [memKind], [memoryOperationType]";

  void operator()(const Rows& row, ProcessWriter& writer) {
    // Of ENUM_CUDA_MEM_KIND. The other kinds are of the host, or are a module's own variables.
    constexpr int device = 2, array = 3, managed = 4;
    const int64_t time = row.number(1), kind = row.number(7);
    if (!writer.holds({time, time}) || (kind != device && kind != array && kind != managed)) return;
    // A file tells a GPU's size, and not how much of it is in use.
    if (std::exchange(described_, writer.process.id) != writer.process.id) {
      for (const auto& [id, gpu] : writer.process.gpus) {
        if (gpu.bytes > 0)
          writer.add(recording::DeviceMemory{static_cast<int64_t>(writer.ticks(time)), gpu.device.ordinal, 0,
                                             gpu.bytes});
      }
    }
    const int64_t bytes = std::max<int64_t>(row.number(6), 0);
    writer.add(
        recording::Allocation{writer.ticks(time), writer.process.id, row.small(4),
                              kind == managed ? recording::Allocator::managed : recording::Allocator::device,
                              row.wide(5), row.number(8) == 0 ? bytes : -bytes});
  }

 private:
  std::optional<uint32_t> described_;  // the process
};

// Its own columns are the device, the address and the amount.
void add_page_activity(const Rows& row, PageEvent event, ProcessWriter& writer) {
  const Span span{row.number(1), std::max(row.number(1), row.number(2))};
  if (!writer.holds(span)) return;
  const uint32_t device = row.has(4) ? row.small(4) : writer.process.gpus.begin()->first;
  writer.add(recording::PageActivity{writer.ticks(span.start), ProcessWriter::length(span), device, event,
                                     row.wide(5), row.wide(6)});
}

}  // namespace

void add_memory_feeds(Feeds& feeds) {
  feeds.add_of_process("CUDA_GPU_MEMORY_USAGE_EVENTS", AllocationFeed::columns, AllocationFeed());
  // The kinds 11 to 13 of ENUM_CUDA_MEMCPY_OPER are in the order of PageEvent.
  feeds.all.push_back(
      {feeds.database.query(copy_table,
                            "SELECT " + feeds.capture.process_in("globalPid") +
                                ", [start] + 0, [end] + 0, 0, [deviceId], [virtualAddress], [bytes], "
                                "[copyKind] - 11 FROM [] WHERE [copyKind] IN (11, 12, 13) ORDER BY 1, 2"),
       [](const Rows& row, ProcessWriter& writer) {
         add_page_activity(row, static_cast<PageEvent>(row.number(7)), writer);
       }});
  feeds.add_of_process(
      "CUDA_UM_GPU_PAGE_FAULT_EVENTS", "[deviceId], [address], [numberOfPageFaults]",
      [](const Rows& row, ProcessWriter& writer) { add_page_activity(row, PageEvent::gpu_faults, writer); });
  feeds.add_of_process(
      "CUDA_UM_CPU_PAGE_FAULT_EVENTS", "NULL, [address], 1",
      [](const Rows& row, ProcessWriter& writer) { add_page_activity(row, PageEvent::cpu_faults, writer); });
}

}  // namespace gpu_profile::nsys
