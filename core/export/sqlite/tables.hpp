// The tables of the export.
#pragma once

#include <map>
#include <unordered_map>

#include "core/export/sqlite/database.hpp"
#include "core/model/inventory.hpp"

namespace gpu_profile::exporting {

// What all ranks share. It is for one thread at a time.
struct NsysTables {
  explicit NsysTables(const Draft& draft) : database(draft) {}

  int64_t device_id(Rank rank, uint32_t ordinal) {
    return device_ids.try_emplace({rank, ordinal}, std::ssize(device_ids)).first->second;
  }

  int64_t string_id(const std::string& text) {
    const auto [known, is_new] = string_ids.try_emplace(text, std::ssize(string_ids) + 1);
    if (is_new) strings.insert(known->second, text);
    return known->second;
  }

  // The table for what Nsight Systems has no place for. It is made when it is first needed.
  Database::Table& other_slices() {
    if (!slices) {
      slices.emplace(
          database.create("SLICES", "start, end, rank, globalTid, category TEXT, name TEXT, arguments TEXT"));
    }
    return *slices;
  }

  Database::Table work_table(const std::string& kind, const std::string& columns) {
    return database.create("CUPTI_ACTIVITY_KIND_" + kind,
                           "start, end, deviceId, contextId, streamId, correlationId, globalPid, " + columns);
  }

  Database database;
  Database::Table strings = database.create("StringIds", "id INTEGER PRIMARY KEY, value TEXT");
  Database::Table kernels =
      work_table("KERNEL",
                 "demangledName, shortName, registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ, "
                 "staticSharedMemory, dynamicSharedMemory, kernels, threads, graphNodeId, finished");
  Database::Table copies = work_table("MEMCPY", "bytes, copyKind, srcKind, dstKind");
  Database::Table memsets = work_table("MEMSET", "bytes, memKind");
  Database::Table calls =
      database.create("CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, correlationId, nameId");
  Database::Table syncs = database.create("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                                          "start, end, deviceId, correlationId, globalPid, syncType");
  Database::Table ranges =
      database.create("NVTX_EVENTS", "start, end, eventType, text TEXT, textId, globalTid, domainId, ended");
  Database::Table threads = database.create("ThreadNames", "nameId, priority, globalTid");
  Database::Table processes = database.create("PROCESSES", "globalPid, pid, name TEXT");
  Database::Table gpus =
      database.create("TARGET_INFO_GPU",
                      "id INTEGER PRIMARY KEY, name TEXT, busLocation TEXT, uuid TEXT, "
                      "cuDevice, rank, smCount, totalMemory, memoryBandwidth, chipName TEXT");
  Database::Table cuda_devices = database.create("TARGET_INFO_CUDA_DEVICE", "gpuId, cudaId, pid");
  Database::Table ranks =
      database.create("RANKS", "rank INTEGER PRIMARY KEY, attempt, host TEXT, pid, globalPid");
  Database::Table collectives = database.create(
      "COLLECTIVES", "start, end, rank, deviceId, correlationId, name TEXT, ranks, bytes, waitNs");
  Database::Table counters =
      database.create("COUNTERS", "start, end, rank, deviceId, name TEXT, unit TEXT, value REAL");
  Database::Table facts = database.create("RANK_FACTS", "rank, name TEXT, value TEXT");
  Database::Table nccl_calls = database.create("NCCL_CALLS",
                                               "start, globalTid, correlationId, name TEXT, communicator, "
                                               "sequence, bytes, peer, root, cuDevice, capture, graphNodeId");
  Database::Table nccl_members =
      database.create("NCCL_MEMBERS", "rank, communicator, size, member, cuDevice");
  Database::Table mpi_calls = database.create("MPI_CALLS", "start, end, globalTid, name TEXT, communicator");
  Database::Table mpi_messages = database.create("MPI_MESSAGES",
                                                 "start, globalPid, posted, countedSince, communicator, "
                                                 "channel, sequence, bytes, ranks, role, completes");
  Database::Table stream_waits =
      database.create("STREAM_WAITS", "start, globalPid, marked, streamId, awaitedStreamId");
  std::optional<Database::Table> slices;

  std::unordered_map<std::string, int64_t> string_ids;
  std::map<std::pair<Rank, uint32_t>, int64_t> device_ids;
};

}  // namespace gpu_profile::exporting
