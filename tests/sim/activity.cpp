#include "tests/sim/activity.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace sim {
namespace {

constexpr uint32_t unfinished_bit = 1U << 31;

bool has_come(Time instant, Time present) {
  return instant != 0s && instant <= present;
}

std::atomic_ref<uint32_t> kind_at(uint8_t* record) {
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(record));
}

// The wall clock and the client's, read at one instant as nearly as can be.
std::pair<Time, uint64_t> read_both(CUpti_TimestampCallbackFunc clock) {
  std::pair<Time, uint64_t> best;
  Time best_gap = Time::max();
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Time before = now();
    const uint64_t ticks = clock();
    if (const Time gap = now() - before; gap < best_gap) best = {before + (best_gap = gap) / 2, ticks};
  }
  return best;
}

template <class Record>
Record record_of(CUpti_ActivityKind kind, const Work& work) {
  Record record{};
  record.kind = kind;
  record.deviceId = work.device;
  record.contextId = work.device + 1;
  record.streamId = work.stream;
  if constexpr (requires { record.correlationId; }) record.correlationId = work.correlation;
  if constexpr (requires { record.graphId; }) record.graphId = work.graph;
  return record;
}

}  // namespace

Activity& Activity::instance() {
  static auto& activity = *new Activity;
  return activity;
}

void Activity::set_buffer_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                    CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(mutex_);
  request_ = request;
  complete_ = complete;
  set_tracer(this);
}

void Activity::set_clock(CUpti_TimestampCallbackFunc clock) {
  const std::lock_guard lock(mutex_);
  clock_ = clock;
  if (clock != nullptr) clock_origin_ = read_both(clock);
}

void Activity::set_kind(CUpti_ActivityKind kind, bool on) {
  const std::lock_guard lock(mutex_);
  kinds_.erase(kind);
  if (on) kinds_.insert(kind);
  if (on && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) has_traced = true;
  if (kind != CUPTI_ACTIVITY_KIND_RUNTIME && kind != CUPTI_ACTIVITY_KIND_DRIVER) return;
  if (on) return;
  const bool driver = kind == CUPTI_ACTIVITY_KIND_DRIVER;
  std::erase_if(calls_, [&](const auto& call) { return call.first.first == driver; });
  std::erase_if(hooked_calls_, [&](const auto& call) { return call.first == driver; });
}

bool Activity::has_kinds() {
  const std::lock_guard lock(mutex_);
  return !kinds_.empty();
}

bool Activity::has_kind(CUpti_ActivityKind kind) {
  const std::lock_guard lock(mutex_);
  return kinds_.contains(kind);
}

void Activity::set_call(bool driver, uint32_t id, bool on) {
  const std::lock_guard lock(mutex_);
  int devices = 0;
  const bool is_whole = has_kind(driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME);
  if (on && cuDeviceGetCount(&devices) != CUDA_SUCCESS) hooked_calls_.insert({driver, id});
  if (!on || is_whole || cupti_version() >= 130300 || hooked_calls_.contains({driver, id}))
    calls_[{driver, id}] = on;
}

size_t Activity::take_dropped() {
  const std::lock_guard lock(mutex_);
  return std::exchange(dropped_, 0);
}

size_t Activity::count_enabled() {
  const std::lock_guard lock(mutex_);
  return kinds_.size() +
         static_cast<size_t>(std::ranges::count_if(calls_, [](const auto& call) { return call.second; }));
}

void Activity::reset() {
  const std::lock_guard lock(mutex_);
  kinds_.clear();
  calls_.clear();
  clock_ = nullptr;
}

CUptiResult Activity::next_record(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + record_size((*record)->kind);
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  uint32_t kind = 0;
  std::memcpy(&kind, next, sizeof kind);
  if (kind >= CUPTI_ACTIVITY_KIND_COUNT || record_size(static_cast<CUpti_ActivityKind>(kind)) == 0)
    return CUPTI_ERROR_INVALID_KIND;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

size_t Activity::record_size(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return sizeof(CUpti_ActivityKernel9);
    case CUPTI_ACTIVITY_KIND_MEMCPY: return sizeof(CUpti_ActivityMemcpy5);
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE: return sizeof(CUpti_ActivityGraphTrace);
    case CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE: return sizeof(CUpti_ActivityDeviceGraphTrace);
    case CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS: return sizeof(CUpti_ActivityMemDecompress);
    case CUPTI_ACTIVITY_KIND_MEMSET: return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: return sizeof(CUpti_ActivityAPI);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: return sizeof(CUpti_ActivityUnifiedMemoryCounter3);
    default: return 0;
  }
}

template <class Record>
void Activity::append(const Record& record, const std::shared_ptr<const Work>& work) {
  if (buffers_.empty() || buffers_.back().closed ||
      buffers_.back().used + sizeof record > buffers_.back().size) {
    Buffer fresh;
    size_t max_records = 0;
    request_(&fresh.bytes, &fresh.size, &max_records);
    if (fresh.bytes == nullptr || fresh.size < sizeof record) {
      ++dropped_;
      return;
    }
    std::memset(fresh.bytes, 0, fresh.size);
    deliver(false);
    buffers_.push_back(fresh);
  }
  Buffer& buffer = buffers_.back();
  uint8_t* const place = buffer.bytes + buffer.used;
  std::memcpy(place + sizeof record.kind, reinterpret_cast<const uint8_t*>(&record) + sizeof record.kind,
              sizeof record - sizeof record.kind);
  kind_at(place) = record.kind | (work ? unfinished_bit : 0);
  if constexpr (requires { record.start; }) {
    if (work) buffer.untimed.push_back({place, offsetof(Record, start), work, work});
  }
  buffer.used += sizeof record;
}

uint64_t Activity::timestamp() {
  const CUpti_TimestampCallbackFunc clock = clock_;
  return clock != nullptr ? clock() : static_cast<uint64_t>(now().count());
}

void Activity::launched(const std::shared_ptr<const Work>& work) {
  const std::lock_guard lock(mutex_);
  const bool is_whole_graph = work->graph != 0 && kinds_.contains(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  if (work->is_from_device && !(traces_device_graphs && (is_whole_graph || traces_in_hardware))) return;
  const bool is_old = cupti_version() < 24;
  if (work->is_hidden_turn || (is_old && work->is_older_than_tracer)) return;
  if (is_whole_graph && work->is_from_device) {
    auto graph = record_of<CUpti_ActivityDeviceGraphTrace>(CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE, *work);
    graph.streamId = uint64_t{2} << 56;  // cudaStreamGraphFireAndForget
    append(graph, work);
  } else if (is_whole_graph) {
    // One record for the graph, in place of those of its nodes.
    Untimed* previous =
        buffers_.empty() || buffers_.back().untimed.empty() ? nullptr : &buffers_.back().untimed.back();
    if (previous != nullptr && previous->first->correlation == work->correlation) {
      previous->last = work;
    } else {
      append(record_of<CUpti_ActivityGraphTrace>(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, *work), work);
    }
  } else if (work->kind == Work::Kind::kernel) {
    auto kernel = record_of<CUpti_ActivityKernel9>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, *work);
    kernel.name = work->name;
    kernel.graphNodeId = uint64_t{work->graph} << 32 | work->node;
    kernel.gridX = 132;
    kernel.blockX = 256;
    kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    kernel.registersPerThread = 32;
    if (is_old && calls_.empty() && !has_kind(CUPTI_ACTIVITY_KIND_RUNTIME)) kernel.correlationId = 4;
    if (kinds_.contains(kernel.kind)) append(kernel, work);
  } else if (work->kind == Work::Kind::decompression) {
    auto batch = record_of<CUpti_ActivityMemDecompress>(CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS, *work);
    batch.sourceBytes = work->bytes;
    if (kinds_.contains(batch.kind)) append(batch, work);
  } else if (work->kind == Work::Kind::peer_copy) {
    auto copy = record_of<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, *work);
    copy.bytes = work->bytes;
    if (kinds_.contains(copy.kind)) append(copy, work);
  } else if (work->kind == Work::Kind::fill) {
    auto fill = record_of<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, *work);
    fill.bytes = work->bytes;
    fill.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    if (kinds_.contains(fill.kind)) append(fill, work);
  } else {
    auto copy = record_of<CUpti_ActivityMemcpy5>(CUPTI_ACTIVITY_KIND_MEMCPY, *work);
    copy.bytes = work->bytes;
    copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    copy.srcKind = work->kind == Work::Kind::pinned_copy ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                                         : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    if (work->kind == Work::Kind::copy_to_host) {
      copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
      copy.dstKind = std::exchange(copy.srcKind, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
    }
    if (kinds_.contains(copy.kind)) append(copy, work);
  }
}

void Activity::called(const Call& call) {
  const std::lock_guard lock(mutex_);
  CUpti_ActivityAPI record{};
  record.kind = call.driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
  const auto single = calls_.find({call.driver, call.id});
  const bool wanted = single != calls_.end() ? single->second : kinds_.contains(record.kind);
  if (!wanted) return;
  record.cbid = call.id;
  record.processId = static_cast<uint32_t>(getpid());
  record.threadId = static_cast<uint32_t>(gettid());
  record.correlationId = call.correlation;
  record.start = call.start;
  record.end = call.end;
  append(record, nullptr);
}

void Activity::faulted(const PageFault& fault) {
  const std::lock_guard lock(mutex_);
  CUpti_ActivityUnifiedMemoryCounter3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  if (!kinds_.contains(record.kind)) return;
  record.address = fault.address;
  record.srcId = record.dstId = fault.device;
  record.start = timestamp();
  record.end = fault.on_gpu ? timestamp() : 0;
  record.counterKind = fault.on_gpu ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT
                                    : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT;
  // Of the host's fault, it is the address of the instruction.
  record.value = fault.on_gpu ? 1 : reinterpret_cast<uint64_t>(&now);
  append(record, nullptr);
  record.counterKind = fault.on_gpu ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                                    : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
  record.value = fault.bytes;
  record.end = timestamp();
  append(record, nullptr);
}

void Activity::flush(bool forced) {
  wait_for_blocked_call();
  const std::lock_guard lock(mutex_);
  deliver(forced);
}

void Activity::deliver(bool forced) {
  for (auto buffer = buffers_.begin(); buffer != buffers_.end();) {
    buffer->closed = true;
    stamp(*buffer, forced);
    if (buffer->untimed.empty()) {
      complete_(nullptr, 0, buffer->bytes, buffer->size, buffer->used);
      buffer = buffers_.erase(buffer);
    } else {
      ++buffer;
    }
  }
}

void Activity::stamp(Buffer& buffer, bool forced) const {
  const CUpti_TimestampCallbackFunc clock = clock_;
  const std::pair<Time, uint64_t> present =
      clock != nullptr ? read_both(clock) : std::pair(now(), uint64_t{0});
  const double rate = static_cast<double>(present.second - clock_origin_.second) /
                      static_cast<double>((present.first - clock_origin_.first).count());
  const auto on_clock = [&](Time instant) {
    const auto ago = static_cast<double>((present.first - instant).count());
    return clock != nullptr ? present.second - static_cast<uint64_t>(std::llround(ago * rate))
                            : static_cast<uint64_t>(instant.count());
  };
  for (; !buffer.untimed.empty(); buffer.untimed.pop_front()) {
    const Untimed& work = buffer.untimed.front();
    if (has_come(work.last->end, present.first)) {
      const std::array times{on_clock(work.first->start), on_clock(work.last->end)};
      std::memcpy(work.record + work.start_offset, &times, sizeof times);
    } else if (!forced) {
      return;
    }
    kind_at(work.record) &= ~unfinished_bit;
  }
}

}  // namespace sim
