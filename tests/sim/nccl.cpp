#include "tests/sim/nccl.hpp"

#include <fcntl.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <system_error>
#include <thread>
#include <vector>

namespace sim {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int number(const char* name, int if_unset) {
  return variable(name).empty() ? if_unset : std::stoi(variable(name));
}

nvtxDomainHandle_t nccl_domain() {
  static nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
  return domain;
}

struct Entry {
  uint64_t type;
  const char* name;
  size_t offset;
};

uint64_t register_schema(uint64_t index, size_t size, std::initializer_list<Entry> fields) {
  std::vector<nvtxPayloadSchemaEntry_t> entries;
  for (const Entry& field : fields)
    entries.push_back({0, field.type, field.name, nullptr, 0, field.offset, nullptr, nullptr});
  nvtxPayloadSchemaAttr_t schema{};
  schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID;
  schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  schema.entries = entries.data();
  schema.numEntries = entries.size();
  schema.payloadStaticSize = size;
  schema.schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + index;
  nvtxPayloadSchemaRegister(nccl_domain(), &schema);
  return schema.schemaId;
}

void push(const char* call, const nvtxPayloadData_t* payload) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(nccl_domain(), call);
  if (payload != nullptr) {
    attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    attributes.reserved0 = 1;
    attributes.payload.ullValue = reinterpret_cast<uintptr_t>(payload);
  }
  nvtxDomainRangePushEx(nccl_domain(), &attributes);
}

}  // namespace

World World::from_environment() {
  const std::string step = variable("SLURM_JOB_ID") + "." + variable("SLURM_STEP_ID");
  if (!variable("RANK").empty()) {
    const std::string master = variable("MASTER_ADDR") + variable("MASTER_PORT");
    return {number("RANK", 0), number("WORLD_SIZE", 1), number("LOCAL_RANK", 0),
            (master.empty() ? step : master) + "-" + variable("TORCHELASTIC_RESTART_COUNT")};
  }
  if (!variable("OMPI_COMM_WORLD_RANK").empty()) {
    return {number("OMPI_COMM_WORLD_RANK", 0), number("OMPI_COMM_WORLD_SIZE", 1),
            number("OMPI_COMM_WORLD_LOCAL_RANK", 0), variable("PMIX_NAMESPACE")};
  }
  if (variable("SLURM_STEP_NUM_TASKS").empty()) return {};
  return {number("SLURM_PROCID", 0), number("SLURM_NTASKS", 1), number("SLURM_LOCALID", 0), step};
}

// No rank can be two meetings ahead of another.
struct Communicator::RankSlot {
  std::atomic<uint64_t> meetings;
  std::array<std::atomic<Time>, 2> arrivals;
  std::array<std::atomic<size_t>, 2> purposes;
};

Communicator::Communicator(const World& world) : world_(world), hash_(std::hash<std::string>()(world.id)) {
  push("ncclCommInitRank", nullptr);
  const std::string folder =
      variable("SIM_TRAIN_RENDEZVOUS").empty() ? "." : variable("SIM_TRAIN_RENDEZVOUS");
  const std::string path = folder + "/.sim-train-" + std::to_string(hash_);
  const auto count = static_cast<size_t>(world.size);
  const int file = count == 1 ? memfd_create("alone", 0) : open(path.c_str(), O_RDWR | O_CREAT, 0600);
  void* memory = ftruncate(file, static_cast<off_t>(count * sizeof(RankSlot))) == 0
                     ? mmap(nullptr, count * sizeof(RankSlot), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot meet the other ranks in " + path);
  close(file);
  slots_ = {static_cast<RankSlot*>(memory), count};
  std::this_thread::sleep_for(meet(meetings_++, now()) - now());
  if (count > 1 && world.rank == 0) unlink(path.c_str());

  struct Created {
    uint64_t hash;
    int size, rank, device;
  } const created{hash_, world.size, world.rank, world.local_rank};
  static const uint64_t schema =
      register_schema(0, sizeof created,
                      {{NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID", offsetof(Created, hash)},
                       {NVTX_PAYLOAD_ENTRY_TYPE_INT, "No. of ranks", offsetof(Created, size)},
                       {NVTX_PAYLOAD_ENTRY_TYPE_INT, "Rank", offsetof(Created, rank)},
                       {NVTX_PAYLOAD_ENTRY_TYPE_INT, "CUDA device", offsetof(Created, device)}});
  const nvtxPayloadData_t payload{schema, sizeof created, &created};
  nvtxRangePopPayload(nccl_domain(), &payload, 1);
}

void Communicator::all_reduce(size_t bytes, Time transfer, Stream stream) {
  collective("ncclAllReduce",
             "_Z39ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE", bytes,
             transfer, stream);
}

void Communicator::broadcast(size_t bytes, Time transfer, Stream stream) {
  collective("ncclBroadcast", "_Z31ncclDevKernel_Broadcast_RING_LL24ncclDevKernelArgsStorageILm4096EE", bytes,
             transfer, stream);
}

void Communicator::collective(const char* call, const char* kernel, size_t bytes, Time transfer,
                              Stream stream) {
  struct Arguments {
    uint64_t hash;
    size_t bytes;
  } const arguments{hash_, bytes};
  static const uint64_t schema =
      register_schema(5, sizeof arguments,
                      {{NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID", offsetof(Arguments, hash)},
                       {NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", offsetof(Arguments, bytes)}});
  const nvtxPayloadData_t payload{schema, sizeof arguments, &arguments};
  push(call, &payload);
  const size_t purpose = std::hash<std::string_view>()(call) + bytes;
  launch_prepared(kernel, stream, [this, transfer, purpose] {
    return [this, transfer, purpose, meeting = meetings_++](Time start) {
      return meet(meeting, start, purpose) + transfer;
    };
  });
  nvtxDomainRangePop(nccl_domain());
}

Time Communicator::meet(uint64_t meeting, Time arrival, size_t purpose) const {
  RankSlot& own = slots_[static_cast<size_t>(world_.rank)];
  own.arrivals[meeting % 2] = arrival;
  own.purposes[meeting % 2] = purpose;
  own.meetings = meeting + 1;
  for (const RankSlot& slot : slots_) {
    while (slot.meetings <= meeting || slot.purposes[meeting % 2] != purpose)
      std::this_thread::sleep_for(200us);
    arrival = std::max(arrival, slot.arrivals[meeting % 2].load());
  }
  return arrival;
}

}  // namespace sim
