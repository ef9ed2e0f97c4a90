#include "core/collector/sources/nccl/nccl_source.hpp"

#include <cstring>
#include <utility>

#include "core/collector/process_facts.hpp"
#include "core/collector/registration_mutex.hpp"
#include "core/collector/sources/nccl/graph_captures.hpp"
#include "core/collector/sources/nccl/graph_hooks.hpp"
#include "core/collector/sources/progress/step_events.hpp"

namespace gpu_profile {
namespace {

enum Field : uint8_t {
  communicator,
  parent,
  bytes,
  peer,
  root,
  size,
  rank,
  device,
  colour,
  key,
  field_count
};

constexpr std::array<std::pair<std::string_view, Field>, 11> field_names{{
    {"NCCL communicator ID", communicator},
    {"Parent NCCL communicator ID", parent},
    {"Message size [bytes]", bytes},
    {"Peer rank", peer},
    {"Root", root},
    {"No. of ranks", size},
    {"No. of devices", size},
    {"Rank", rank},
    {"CUDA device", device},
    {"Color", colour},
    {"Key", key},
}};

struct Schema {
  struct Place {
    size_t offset = 0;
    size_t width = 0;  // 0 if the schema lacks the field
  };
  std::array<Place, field_count> places;

  [[nodiscard]] bool has(Field field) const { return places[field].width != 0; }

  [[nodiscard]] int64_t read(Field field, const nvtxPayloadData_t& data, int64_t if_absent) const {
    const auto [offset, width] = places[field];
    if (width == 0 || offset + width > data.size) return if_absent;
    int64_t value = 0;
    std::memcpy(&value, static_cast<const std::byte*>(data.payload) + offset, width);
    return width == sizeof(int32_t) ? static_cast<int32_t>(value) : value;
  }
};

// NCCL has far fewer, and numbers them from the first static id. They are never freed.
constexpr size_t most_schemas = 256;
std::array<std::atomic<const Schema*>, most_schemas> schemas;

std::atomic<const Schema*>* schema_slot(uint64_t id) {
  const uint64_t index = id - NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;
  return index < schemas.size() ? &schemas[index] : nullptr;
}

size_t width_of(uint64_t type) {
  switch (type) {
    case NVTX_PAYLOAD_ENTRY_TYPE_LONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS:
    case NVTX_PAYLOAD_ENTRY_TYPE_SIZE: return sizeof(int64_t);
    default: return sizeof(int32_t);
  }
}

std::vector<recording::Communicator>& pending_communicators() {
  static auto& communicators = *new std::vector<recording::Communicator>;
  return communicators;
}

std::vector<recording::Communicator> take_communicators() {
  const std::lock_guard lock(registration_mutex());
  return std::exchange(pending_communicators(), {});
}

void keep_communicator(recording::Communicator row) {
  // This bounds the memory of a process in which nothing drains them.
  constexpr size_t max_pending = 1 << 16;
  const std::lock_guard lock(registration_mutex());
  if (pending_communicators().size() < max_pending) pending_communicators().push_back(std::move(row));
}

std::optional<NcclArguments> count_call(std::string_view name, NcclArguments call) {
  const bool receives = name == "ncclRecv";
  // A put has a peer, but no receive and no kernel.
  if (call.peer >= 0 && !receives && name != "ncclSend") return std::nullopt;
  call.gpu = current_gpu();
  const CallCounts counts(call, receives);
  // NCCL does not describe every communicator, so its members are those who use it.
  if (counts.is_new() && call.communicator != 0 &&
      (call.peer < 0 || count_peer(call) < recording::Communicator::most_peers)) {
    keep_communicator({.time = ticks_now(),
                       .call = std::string(name),
                       .id = call.communicator,
                       .device = static_cast<int32_t>(call.gpu) - 1,
                       .peer = call.peer});
  }
  if (capture_nccl_call(name, call, counts)) return std::nullopt;
  counts.enter(name, call);
  return call;
}

class NcclSource final : public Source {
 public:
  explicit NcclSource(Recorder& recorder) : recorder_(recorder) {}

  // Communicators are recorded outside the windows too, since the calls in a window refer to them.
  void drain(const Drain& /*drain*/) override {
    for (recording::Communicator& made : take_communicators()) {
      if (made.call.starts_with("ncclCommInitRank") && made.size > largest_size_) {
        largest_size_ = made.size;
        set_communicator_rank(made.rank >= 0 ? std::optional(made.rank) : std::nullopt);
      }
      recorder_.batch().add(std::move(made));
    }
  }

 private:
  Recorder& recorder_;
  int32_t largest_size_ = recording::Communicator().size;
};

}  // namespace

std::unique_ptr<Source> attach_nccl_source(Hub& hub) {
  hook_cuda_graphs();
  return std::make_unique<NcclSource>(hub.recorder);
}

void register_nccl_schema(const nvtxPayloadSchemaAttr_t& schema) {
  std::atomic<const Schema*>* slot = schema_slot(schema.schemaId);
  if (slot == nullptr || schema.entries == nullptr) return;
  auto* learned = new Schema;
  size_t end = 0;
  for (const nvtxPayloadSchemaEntry_t& entry : std::span(schema.entries, schema.numEntries)) {
    const size_t width = width_of(entry.type);
    // An offset of 0 means the next aligned place.
    const size_t offset = entry.offset != 0 ? entry.offset : (end + width - 1) / width * width;
    end = offset + width;
    for (const auto& [name, field] : field_names) {
      if (entry.name != nullptr && name == entry.name) learned->places[field] = {offset, width};
    }
  }
  *slot = learned;
}

std::optional<NcclArguments> read_nccl_payloads(std::string_view call,
                                                std::span<const nvtxPayloadData_t> payloads) {
  if (payloads.empty() || payloads[0].payload == nullptr) return std::nullopt;
  const nvtxPayloadData_t& data = payloads[0];
  const std::atomic<const Schema*>* slot = schema_slot(data.schemaId);
  const Schema* schema = slot != nullptr ? slot->load() : nullptr;
  if (schema == nullptr) return std::nullopt;
  const auto wide = [&](Field field) { return static_cast<uint64_t>(schema->read(field, data, 0)); };
  const auto small = [&](Field field) { return static_cast<int32_t>(schema->read(field, data, -1)); };

  if (schema->has(bytes))
    return count_call(call, {wide(communicator), 0, wide(bytes), small(peer), small(root)});
  if (schema->has(size)) {
    // Some launchers set RANK inside the running process, but before it makes a communicator.
    read_rank_variables();
    // A split tells the size of its parent.
    if (call.starts_with("ncclCommInit") && small(size) > 0)
      note_communicator(wide(communicator), static_cast<uint32_t>(small(size)));
    keep_communicator({ticks_now(), std::string(call), wide(communicator), wide(parent), small(size),
                       small(rank), small(device), small(colour), small(key)});
  }
  return std::nullopt;
}

}  // namespace gpu_profile
