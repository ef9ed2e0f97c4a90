#include <cstring>
#include <map>
#include <memory>
#include <thread>

#include "core/collector/event_pool.hpp"
#include "core/collector/sources/cupti/buffer_pool.hpp"
#include "core/collector/sources/nccl/nccl_source.hpp"
#include "core/vendor/traced_calls.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

bool put(EventPool& pool, EventPool::Cursor& cursor, uint64_t value) {
  std::byte* place = pool.reserve(cursor, sizeof value);
  if (place == nullptr) return false;
  std::memcpy(place, &value, sizeof value);
  pool.commit(cursor, sizeof value);
  return true;
}

}  // namespace

TEST(the_event_pool_keeps_each_threads_events_whole_and_in_order) {
  constexpr uint64_t each = 1'000'000;
  const auto pool = std::make_unique<EventPool>();
  const auto storage = std::make_unique<EventPool::Storage>();
  pool->use(*storage);
  std::atomic<int> running{4};
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EventPool::Cursor cursor{};
      for (uint64_t value = 0; value < each;) value += put(*pool, cursor, value) ? 1 : 0;
      pool->release(cursor);
      --running;
    });
  }
  std::map<uint32_t, uint64_t> next;
  uint64_t out_of_order = 0;
  for (bool last = false; !last;) {
    last = running == 0;
    pool->drain([&](uint32_t thread, std::span<const std::byte> bytes) {
      for (uint64_t& expected = next[thread]; !bytes.empty();
           bytes = bytes.subspan(sizeof expected), ++expected) {
        out_of_order += std::memcmp(bytes.data(), &expected, sizeof expected) != 0 ? 1 : 0;
      }
    });
  }
  EXPECT_EQ(out_of_order, 0);
  EXPECT_EQ(next.size(), 4);
  for (const auto& [thread, count] : next) EXPECT_EQ(count, each);
}

TEST(a_full_event_pool_counts_what_it_drops_and_recovers) {
  constexpr uint64_t capacity = EventPool::block_count * EventPool::block_size / sizeof(uint64_t);
  const auto pool = std::make_unique<EventPool>();
  const auto storage = std::make_unique<EventPool::Storage>();
  pool->use(*storage);
  EventPool::Cursor cursor{};
  for (uint64_t value = 0; value < capacity + 5; ++value) put(*pool, cursor, value);
  EXPECT_EQ(pool->take_dropped(), 5);
  pool->drain([](uint32_t, std::span<const std::byte>) {});
  EXPECT(put(*pool, cursor, 0));
}

TEST(the_buffer_pool_bounds_its_backlog_but_always_lends) {
  BufferPool pool;
  size_t queued = 0;
  while (queued < 1000 && pool.queue({pool.lend(), 8})) ++queued;
  EXPECT_EQ(queued * BufferPool::buffer_size, 32 << 20);
  EXPECT(pool.lend() != nullptr && pool.oldest_loan());
}

TEST(only_launches_copies_waits_and_allocations_are_traced) {
  for (const char* name : {"cudaLaunchKernelExC_v11060", "cuLaunchKernel_ptsz", "cudaGraphLaunch_v10000",
                           "cuMemcpyHtoDAsync_v2", "cudaMemset_v3020", "cudaStreamSynchronize_ptsz_v7000",
                           "__cudaLaunchKernel_v13000", "cudaMalloc_v3020", "cuMemFree_v2"}) {
    ck_assert_msg(is_traced_call(plain_call_name(name)), "%s", name);
  }
  for (const char* name : {"cudaGetDevice_v3020", "cudaGraphAddMemcpyNode_v10000", "cuCtxGetCurrent",
                           "cudaEventQuery_v3020", "cudaMallocAsync_ptsz_v11020"}) {
    ck_assert_msg(!is_traced_call(plain_call_name(name)), "%s", name);
  }
  EXPECT_EQ(plain_call_name("cudaLaunchKernel_ptsz_v7000"), "cudaLaunchKernel");
}

TEST(sends_and_receives_are_numbered_for_each_communicator_peer_and_direction) {
  // With no offsets given, and the fields in another order than today's NCCL has.
  struct Arguments {
    int peer;
    size_t bytes;
    uint64_t communicator;
  };
  const std::array<nvtxPayloadSchemaEntry_t, 3> entries{{
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "Peer rank", nullptr, 0, 0, nullptr, nullptr},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", nullptr, 0, 0, nullptr, nullptr},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID", nullptr, 0, 0, nullptr, nullptr},
  }};
  nvtxPayloadSchemaAttr_t schema{};
  schema.entries = entries.data();
  schema.numEntries = entries.size();
  schema.schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 40;
  register_nccl_schema(schema);

  const auto call = [&](const char* name, uint64_t communicator, int peer) {
    const Arguments arguments{peer, 4096, communicator};
    const nvtxPayloadData_t payload{schema.schemaId, sizeof arguments, &arguments};
    const NcclArguments read = read_nccl_payloads(name, {&payload, 1}).value();
    EXPECT(read.communicator == communicator && read.peer == peer && read.bytes == 4096 && read.root == -1);
    return read.sequence;
  };
  EXPECT_EQ((std::vector{call("ncclSend", 7, 1), call("ncclSend", 7, 1), call("ncclRecv", 7, 1),
                         call("ncclSend", 7, 2), call("ncclSend", 8, 1), call("ncclSend", 7, 1)}),
            std::vector<uint64_t>{0, 1, 0, 0, 0, 2});
}
