#include "core/export/sqlite/sqlite.hpp"

#include "core/base/text.hpp"
#include "core/export/json_text.hpp"
#include "core/export/sqlite/rank_facts.hpp"
#include "core/export/sqlite/tables.hpp"
#include "core/model/wording.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::exporting {
namespace {

using recording::Memory;

// Nsight Systems' number for the type of event that a pushed and popped range is.
constexpr int nvtx_push_pop = 59;
// A global id has the thread's id in this many low bits, and the process's above them.
constexpr int thread_id_bits = 24;

// Returns nothing for a category that NVTX_EVENTS does not hold.
std::optional<int> nvtx_domain_id(Category category) {
  switch (category) {
    case Category::nvtx_range: return 0;
    case Category::nccl_call: return 1;
    case Category::mpi_call: return 2;
    default: return std::nullopt;
  }
}

// The numbers of the next three functions are those of the ENUM_ tables.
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

// It has the tables to itself for as long as it lives.
class NsysSink : public Sink {
 public:
  NsysSink(NsysTables& tables, std::mutex& mutex, const ExportedRank& rank, Interval span)
      : turn_(mutex), tables_(tables), rank_(rank.identity.rank) {
    const ProcessInfo& process = rank.process;
    tables_.ranks.insert(number(rank_), rank.identity.attempt, process.host, process.pid, global_pid());
    tables_.processes.insert(global_pid(), pid(), fmt::format("rank {}", number(rank_)));
    const std::vector<GpuInfo> gpus = process.gpus_in_use();
    for (const GpuInfo& gpu : gpus) {
      const int64_t id = tables_.device_id(rank_, gpu.ordinal);
      tables_.gpus.insert(id, null_unless(!gpu.name.empty(), gpu.name),
                          null_unless(!gpu.pci.empty(), gpu.pci), null_unless(!gpu.uuid.empty(), gpu.uuid),
                          gpu.ordinal, number(rank_), std::nullopt, std::nullopt, std::nullopt, std::nullopt);
      tables_.cuda_devices.insert(id, id, pid());
      if (gpus.size() == 1) only_device_ = id;
    }
    for (const auto& [name, value] : facts_of_rank(rank, span)) {
      if (!value.empty()) tables_.facts.insert(number(rank_), name, value);
    }
    add_members(rank.communicator_ranks);
  }

  [[nodiscard]] Needs needs() const override { return {.ties = true}; }

  void add_message(const MpiMessage& message) override {
    tables_.mpi_messages.insert(message.time, global_pid(), message.posted, message.counted_since,
                                message.communicator, message.channel, message.sequence, message.bytes,
                                message.size, static_cast<int>(message.role), message.completes);
  }

  void add_stream_wait(const StreamWait& wait) override {
    tables_.stream_waits.insert(wait.time, global_pid(), wait.marked, wait.stream, wait.awaited);
  }

  void add_thread(Shared<Thread> thread) override {
    threads_.push_back(global_tid(*thread));
    if (!thread->name.empty())
      tables_.threads.insert(tables_.string_id(thread->name), 0, global_tid(*thread));
  }

  void add_slice(const SliceEvent& slice) override {
    const Interval span = slice.span;
    const int64_t thread = global_tid(*slice.origin.thread);
    if (slice.category.category == Category::cuda_call) {
      tables_.calls.insert(span.start, span.end, thread, correlation(slice.origin), name_id(slice.name));
      if (const int type = sync_types_.of(slice.name, nsys_sync_type); type != 0)
        tables_.syncs.insert(span.start, span.end, only_device_, correlation(slice.origin), global_pid(),
                             type);
    } else if (const std::optional<int> domain = nvtx_domain_id(slice.category.category)) {
      tables_.ranges.insert(span.start, span.end, nvtx_push_pop, *slice.name, std::nullopt, thread, *domain,
                            slice.ended);
    } else {
      tables_.other_slices().insert(
          span.start, span.end, number(rank_), thread, slice.category.name, *slice.name,
          slice.is_async ? R"({"async":1})" : '{' + json_members(slice.arguments) + '}');
    }
    if (slice.communicator != 0)
      tables_.mpi_calls.insert(span.start, span.end, thread, *slice.name, slice.communicator);
    if (slice.collective != nullptr) add_collective(*slice.collective, std::nullopt, slice.origin);
  }

  void add_work(const WorkEvent& work) override {
    const WorkConfig& config = *work.config;
    const int64_t device = tables_.device_id(rank_, work.stream.device);
    const auto insert = [&](Database::Table& table, const auto&... rest) {
      table.insert(work.span.start, work.span.end, device, 1, work.stream.number, correlation(work.launch),
                   global_pid(), rest...);
    };
    if (is_memset(config)) return insert(tables_.memsets, config.bytes, nsys_memory_kind(config.to));
    if (config.kind == WorkKind::copy) {
      return insert(tables_.copies, config.bytes, nsys_copy_kind(config), nsys_memory_kind(config.from),
                    nsys_memory_kind(config.to));
    }
    const int64_t short_name = short_name_ids_.of(
        work.name, [&](const std::string& name) { return tables_.string_id(shorten_kernel_name(name)); });
    const recording::LaunchConfig& launch = config.launch;
    insert(tables_.kernels, name_id(work.name), short_name, launch.registers, launch.grid_x, launch.grid_y,
           launch.grid_z, launch.block_x, launch.block_y, launch.block_z, launch.shared_bytes, 0,
           config.kernels(), null_unless(config.merged > 0, config.bytes), add_nccl_calls(work),
           work.finished);
    if (work.collective != nullptr) add_collective(*work.collective, device, work.launch);
  }

  void add_counter(const CounterEvent& counter) override {
    const int64_t device = tables_.device_id(rank_, counter.device);
    for (size_t sample = 0; sample < counter.spans.size(); ++sample) {
      tables_.counters.insert(counter.spans[sample].start, counter.spans[sample].end, number(rank_), device,
                              counter.name, counter.unit, counter.value_at(sample));
    }
  }

 private:
  void add_members(const CommunicatorRanks& communicators) {
    for (const auto& [id, own] : communicators) {
      for (const auto& [device, member] :
           own.by_device.empty() ? std::map<int, int>{{-1, own.rank}} : own.by_device) {
        tables_.nccl_members.insert(number(rank_), id, own.size, null_unless(member >= 0, member),
                                    null_unless(device >= 0, device));
      }
    }
  }

  // If they were captured into a graph, returns a number that their kernel has in each launch of that.
  std::optional<size_t> add_nccl_calls(const WorkEvent& work) {
    std::optional<size_t> node;
    for (const auto& [name, call] : work.nccl_calls) {
      if (call->capture != 0 && !node)
        node =
            nodes_.try_emplace({call->capture, call->group, call->communicator}, nodes_.size()).first->second;
      const auto known = [](int32_t value) { return null_unless(value >= 0, value); };
      tables_.nccl_calls.insert(call->time, threads_.at(call->thread), correlation(work.launch), *name,
                                call->communicator,
                                null_unless(call->sequence != recording::unnumbered, call->sequence),
                                call->bytes, known(call->peer), known(call->root), known(call->device),
                                null_unless(call->capture != 0, call->capture), node);
    }
    return node;
  }

  void add_collective(const CollectivePart& collective, std::optional<int64_t> device, const Origin& origin) {
    tables_.collectives.insert(collective.span.start, collective.span.end, number(rank_), device,
                               correlation(origin), collective.name,
                               null_unless(collective.ranks > 0, collective.ranks),
                               null_unless(collective.bytes > 0, collective.bytes),
                               null_unless(collective.matched, collective.wait()));
  }

  [[nodiscard]] int64_t pid() const { return number(rank_) + 1; }
  [[nodiscard]] int64_t global_pid() const { return pid() << thread_id_bits; }
  [[nodiscard]] int64_t global_tid(const Thread& thread) const {
    return global_pid() | (thread.id & ((1U << thread_id_bits) - 1));
  }
  [[nodiscard]] std::optional<int64_t> correlation(const Origin& origin) const {
    return null_unless(origin.correlation != 0, int64_t{number(rank_)} << 32 | origin.correlation);
  }

  int64_t name_id(Name name) {
    return name_ids_.of(name, [&](const std::string& text) { return tables_.string_id(text); });
  }

  std::lock_guard<std::mutex> turn_;
  NsysTables& tables_;
  Rank rank_;
  std::optional<int64_t> only_device_;  // a synchronisation does not say which GPU it waits for
  Memo<int64_t> name_ids_, short_name_ids_;
  Memo<int> sync_types_;
  std::vector<int64_t> threads_;                                      // their global ids
  std::map<std::tuple<uint32_t, uint32_t, uint64_t>, size_t> nodes_;  // by capture, group and communicator
};

class NsysDatabase : public Exporter {
 public:
  NsysDatabase(const ExportedJob& job, const Draft& draft) : tables_(draft) {
    for (const auto& [rank, exported] : job.ranks) {
      for (const GpuInfo& gpu : exported.process.gpus_in_use()) tables_.device_id(rank, gpu.ordinal);
    }
    add_clocks(job);
    Database::Table about = tables_.database.create("META_DATA_EXPORT", "name TEXT, value TEXT");
    about.insert("EXPORT_PRODUCT_NAME", "gpu-profile " PACKAGE_VERSION);
    about.insert("JOB_ID", job.session.job);
    about.insert("JOB_STEP", job.session.step);
    about.insert("JOB_NAME", job.session.name);
    about.insert(rank_fact::world_size, std::to_string(job.expected_ranks));
    for (const std::string name : rank_fact::kept_options) {
      if (job.session.options.contains(name))
        about.insert(rank_fact::option_prefix + name, job.session.options.at(name));
    }
    tables_.database.create("TARGET_INFO_SESSION_START_TIME", "utcEpochNs").insert(job.session.launched_wall);
    add_names("ENUM_CUPTI_SYNC_TYPE", "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
              {{1, "EVENT_SYNCHRONIZE"}, {3, "STREAM_SYNCHRONIZE"}, {4, "CONTEXT_SYNCHRONIZE"}});
    add_names("ENUM_CUDA_MEM_KIND", "CUDA_MEMOPR_MEMORY_KIND_",
              {{0, "PAGEABLE"}, {1, "PINNED"}, {2, "DEVICE"}, {4, "MANAGED"}, {7, "UNKNOWN"}});
    add_names("ENUM_CUDA_MEMCPY_OPER", "CUDA_MEMCPY_KIND_",
              {{0, "UNKNOWN"}, {1, "HTOD"}, {2, "DTOH"}, {8, "DTOD"}, {9, "HTOH"}, {10, "PTOP"}});
  }

  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval span) override {
    return std::make_unique<NsysSink>(tables_, mutex_, rank, span);
  }
  void finish() override { tables_.database.commit(); }

 private:
  void add_clocks(const ExportedJob& job) {
    std::map<std::string_view, const HostInfo*> hosts;
    for (const HostInfo& host : job.hosts) hosts[host.name] = &host;
    for (const auto& [rank, exported] : job.ranks) {
      const HostInfo* host = hosts[exported.process.host];
      if (host == nullptr || !host->index || !host->error) continue;
      tables_.facts.insert(number(rank), rank_fact::node, std::to_string(*host->index));
      tables_.facts.insert(number(rank), rank_fact::clock_error, to_field(*host->error));
    }
  }

  void add_names(std::string_view table, const std::string& prefix,
                 std::initializer_list<std::pair<int, const char*>> names) {
    Database::Table rows = tables_.database.create(table, "id INTEGER PRIMARY KEY, name TEXT, label TEXT");
    for (const auto& [id, name] : names) rows.insert(id, prefix + name, capitalised(lower_case(name)));
  }

  NsysTables tables_;
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Exporter> to_sqlite(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<NsysDatabase>(job, draft);
}

}  // namespace gpu_profile::exporting
