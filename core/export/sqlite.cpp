// The tables of Nsight Systems' SQLite export, for all ranks in one database. Tools that read them expect
// one host and join on single columns, so processes, devices and correlations get ids unique in the job.
#include <unordered_map>

#include "core/export/database.hpp"
#include "core/export/formats.hpp"
#include "core/model/wording.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace {

using recording::Memory;

constexpr int nvtx_push_pop = 59;

int nsys_copy_kind(const WorkConfig& config) {
  if (config.from == Memory::peer || config.to == Memory::peer) return 10;
  if (config.from == Memory::unknown || config.to == Memory::unknown) return 0;
  if (is_host_memory(config.from)) return is_host_memory(config.to) ? 9 : 1;
  return is_host_memory(config.to) ? 2 : 8;
}

int nsys_memory_kind(Memory memory) {
  switch (memory) {
    case Memory::pageable: return 0;
    case Memory::pinned: return 1;
    case Memory::device:
    case Memory::peer: return 2;
    case Memory::managed: return 4;
    default: return 7;
  }
}

// 0 if the call is no synchronisation.
int nsys_sync_type(std::string_view call) {
  if (!call.ends_with("Synchronize")) return 0;
  return has_any(call, {"Event"}) ? 1 : has_any(call, {"Stream"}) ? 3 : 4;
}

template <class Value>
std::optional<Value> null_unless(bool known, Value value) {
  return known ? std::optional(std::move(value)) : std::nullopt;
}

class NsysDatabase : public Exporter {
 public:
  NsysDatabase(const ExportedJob& job, const Draft& draft) : database_(draft) {
    for (const auto& [rank, chosen] : job.ranks) {
      for (const GpuInfo& gpu : chosen.process.gpus_in_use()) device_id(rank, gpu.ordinal);
    }
    Database::Table about = database_.create("META_DATA_EXPORT", "name TEXT, value TEXT");
    about.insert("EXPORT_PRODUCT_NAME", "gpu-profile " PACKAGE_VERSION);
    about.insert("JOB_ID", job.session.job);
    about.insert("JOB_STEP", job.session.step);
    about.insert("JOB_NAME", job.session.name);
    database_.create("TARGET_INFO_SESSION_START_TIME", "utcEpochNs").insert(job.session.launched_wall);
    add_names("ENUM_CUPTI_SYNC_TYPE", "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
              {{1, "EVENT_SYNCHRONIZE"}, {3, "STREAM_SYNCHRONIZE"}, {4, "CONTEXT_SYNCHRONIZE"}});
    add_names("ENUM_CUDA_MEM_KIND", "CUDA_MEMOPR_MEMORY_KIND_",
              {{0, "PAGEABLE"}, {1, "PINNED"}, {2, "DEVICE"}, {4, "MANAGED"}, {7, "UNKNOWN"}});
    add_names("ENUM_CUDA_MEMCPY_OPER", "CUDA_MEMCPY_KIND_",
              {{0, "UNKNOWN"}, {1, "HTOD"}, {2, "DTOH"}, {8, "DTOD"}, {9, "HTOH"}, {10, "PTOP"}});
  }

  void add(const Selection& selection) override {
    const std::lock_guard lock(mutex_);
    rank_ = selection.rank.identity.rank;
    name_ids_.assign(selection.timeline.names.size(), 0);
    short_name_ids_ = name_ids_;
    add_process(selection);
    for (const Index index : selection.ranges) add_range(selection, selection.timeline.ranges[index]);
    add_calls(selection);
    for (const Index index : selection.work) add_work(selection, index);
    for (const CounterTrack& track : selection.timeline.counters) {
      selection.for_each_sample(track, [&](Interval span, float value) {
        counters_.insert(span.start, span.end, number(rank_), device_id(rank_, track.device), track.name,
                         track.unit, value);
      });
    }
  }

  void finish() override { database_.commit(); }

 private:
  void add_names(std::string_view table, const std::string& prefix,
                 std::initializer_list<std::pair<int, const char*>> names) {
    Database::Table rows = database_.create(table, "id INTEGER PRIMARY KEY, name TEXT, label TEXT");
    for (const auto& [id, name] : names) rows.insert(id, prefix + name, capitalised(lower_case(name)));
  }

  void add_process(const Selection& selection) {
    const ProcessInfo& process = selection.rank.process;
    ranks_.insert(number(rank_), selection.rank.identity.attempt, process.host, process.pid, global_pid());
    processes_.insert(global_pid(), pid(), fmt::format("rank {}", number(rank_)));
    for (const GpuInfo& gpu : process.gpus_in_use()) {
      const int64_t id = device_id(rank_, gpu.ordinal);
      gpus_.insert(id, null_unless(!gpu.name.empty(), gpu.name), null_unless(!gpu.pci.empty(), gpu.pci),
                   null_unless(!gpu.uuid.empty(), gpu.uuid), gpu.ordinal, number(rank_), std::nullopt,
                   std::nullopt, std::nullopt, std::nullopt);
      cuda_devices_.insert(id, id, pid());
    }
    for (const Thread& thread : selection.timeline.threads) {
      if (!thread.name.empty()) threads_.insert(string_id(thread.name), 0, global_tid(thread));
    }
  }

  void add_range(const Selection& selection, const Slice& range) {
    const Timeline& timeline = selection.timeline;
    ranges_.insert(range.span.start, range.span.end, nvtx_push_pop, timeline.names[range.name], std::nullopt,
                   global_tid(timeline.threads[range.thread]), static_cast<int>(range.category) - 1);
    add_operation(selection, selection.collective_of(range), std::nullopt, no_index);
  }

  void add_calls(const Selection& selection) {
    const Timeline& timeline = selection.timeline;
    const std::vector<GpuInfo> gpus = selection.rank.process.gpus_in_use();
    const int64_t device = gpus.size() == 1 ? device_id(rank_, gpus[0].ordinal) : -1;
    for (const Index index : selection.calls) {
      const Slice& call = timeline.calls[index];
      calls_.insert(call.span.start, call.span.end, global_tid(timeline.threads[call.thread]),
                    correlation(index), name_id(timeline, call.name));
      if (const int type = nsys_sync_type(timeline.names[call.name]); type != 0)
        syncs_.insert(call.span.start, call.span.end, null_unless(device >= 0, device), correlation(index),
                      global_pid(), type);
    }
  }

  void add_work(const Selection& selection, Index index) {
    const Timeline& timeline = selection.timeline;
    const GpuWork& work = timeline.work[index];
    const WorkConfig& config = timeline.configs[work.config];
    const int64_t device = device_id(rank_, work.device);
    const auto insert = [&](Database::Table& table, const auto&... rest) {
      table.insert(work.span.start, work.span.end, device, 1, work.stream, correlation(work.launch),
                   global_pid(), rest...);
    };
    if (is_memset(config)) return insert(memsets_, config.bytes, nsys_memory_kind(config.to));
    if (work.kind == WorkKind::copy) {
      return insert(copies_, config.bytes, nsys_copy_kind(config), nsys_memory_kind(config.from),
                    nsys_memory_kind(config.to));
    }
    int64_t& short_name = short_name_ids_[config.name];
    if (short_name == 0) short_name = string_id(shorten_kernel_name(timeline.names[config.name]));
    const recording::LaunchConfig& launch = config.launch;
    insert(kernels_, name_id(timeline, config.name), short_name, launch.registers, launch.grid_x,
           launch.grid_y, launch.grid_z, launch.block_x, launch.block_y, launch.block_z, launch.shared_bytes,
           0, config.kernels());
    add_operation(selection, selection.collective_of(index), device, work.launch);
  }

  void add_operation(const Selection& selection, const Collective* collective, std::optional<int64_t> device,
                     Index launch) {
    if (collective == nullptr) return;
    collectives_.insert(collective->span.start, collective->span.end, number(rank_), device,
                        correlation(launch), selection.rank.collectives.names[collective->name],
                        null_unless(collective->size > 0, collective->size),
                        null_unless(collective->bytes > 0 && collective->is_first_part, collective->bytes),
                        null_unless(collective->matched, collective->waiting().length()));
  }

  [[nodiscard]] int64_t pid() const { return number(rank_) + 1; }
  [[nodiscard]] int64_t global_pid() const { return pid() << 24; }
  [[nodiscard]] int64_t global_tid(const Thread& thread) const {
    return global_pid() | (thread.id & 0xffffff);
  }
  [[nodiscard]] std::optional<int64_t> correlation(Index call) const {
    return null_unless(call != no_index, int64_t{number(rank_)} << 32 | correlation_id(call));
  }

  int64_t device_id(Rank rank, uint32_t ordinal) {
    return device_ids_.try_emplace({rank, ordinal}, std::ssize(device_ids_)).first->second;
  }

  int64_t string_id(const std::string& text) {
    const auto [known, is_new] = string_ids_.try_emplace(text, std::ssize(string_ids_) + 1);
    if (is_new) strings_.insert(known->second, text);
    return known->second;
  }

  int64_t name_id(const Timeline& timeline, Index name) {
    if (name_ids_[name] == 0) name_ids_[name] = string_id(timeline.names[name]);
    return name_ids_[name];
  }

  Database::Table work_table(const std::string& kind, const std::string& columns) {
    return database_.create(
        "CUPTI_ACTIVITY_KIND_" + kind,
        "start, end, deviceId, contextId, streamId, correlationId, globalPid, " + columns);
  }

  Database database_;
  Database::Table strings_ = database_.create("StringIds", "id INTEGER PRIMARY KEY, value TEXT");
  Database::Table kernels_ =
      work_table("KERNEL",
                 "demangledName, shortName, registersPerThread, gridX, gridY, gridZ, blockX, blockY, blockZ, "
                 "staticSharedMemory, dynamicSharedMemory, kernels");
  Database::Table copies_ = work_table("MEMCPY", "bytes, copyKind, srcKind, dstKind");
  Database::Table memsets_ = work_table("MEMSET", "bytes, memKind");
  Database::Table calls_ =
      database_.create("CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, correlationId, nameId");
  Database::Table syncs_ = database_.create("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                                            "start, end, deviceId, correlationId, globalPid, syncType");
  Database::Table ranges_ =
      database_.create("NVTX_EVENTS", "start, end, eventType, text TEXT, textId, globalTid, domainId");
  Database::Table threads_ = database_.create("ThreadNames", "nameId, priority, globalTid");
  Database::Table processes_ = database_.create("PROCESSES", "globalPid, pid, name TEXT");
  Database::Table gpus_ =
      database_.create("TARGET_INFO_GPU",
                       "id INTEGER PRIMARY KEY, name TEXT, busLocation TEXT, uuid TEXT, "
                       "cuDevice, rank, smCount, totalMemory, memoryBandwidth, chipName TEXT");
  Database::Table cuda_devices_ = database_.create("TARGET_INFO_CUDA_DEVICE", "gpuId, cudaId, pid");
  Database::Table ranks_ =
      database_.create("RANKS", "rank INTEGER PRIMARY KEY, attempt, host TEXT, pid, globalPid");
  Database::Table collectives_ = database_.create(
      "COLLECTIVES", "start, end, rank, deviceId, correlationId, name TEXT, ranks, bytes, waitNs");

  Database::Table counters_ =
      database_.create("COUNTERS", "start, end, rank, deviceId, name TEXT, unit TEXT, value REAL");

  std::mutex mutex_;
  std::unordered_map<std::string, int64_t> string_ids_;
  std::map<std::pair<Rank, uint32_t>, int64_t> device_ids_;
  // Of the rank in hand.
  Rank rank_{};
  std::vector<int64_t> name_ids_, short_name_ids_;  // by name; 0 until it is used
};

}  // namespace

std::unique_ptr<Exporter> to_sqlite(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<NsysDatabase>(job, draft);
}

}  // namespace gpu_profile::exporting
