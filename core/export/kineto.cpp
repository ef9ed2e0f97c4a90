// A trace for each rank, as PyTorch's profiler writes them.
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <set>

#include "core/base/text.hpp"
#include "core/export/formats.hpp"
#include "core/export/steps.hpp"

namespace gpu_profile::exporting {
namespace {

using recording::Memory;

// By communicator: the job's rank for each of its ranks, or -1.
using Members = std::map<uint64_t, std::vector<int>>;

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::string kineto_copy_name(const WorkConfig& config) {
  if (is_memset(config)) return "Memset (Device)";
  const auto place = [](Memory memory) {
    constexpr std::array places{"Unknown", "Pageable", "Pinned",  "Device",
                                "Managed", "Device",   "Unknown", "Host"};
    return places[static_cast<size_t>(memory) < places.size() ? static_cast<size_t>(memory) : 0];
  };
  const bool with_peer = config.from == Memory::peer || config.to == Memory::peer;
  const auto side = [&](Memory memory) { return with_peer ? 'P' : is_host_memory(memory) ? 'H' : 'D'; };
  return fmt::format("Memcpy {}to{} ({} -> {})", side(config.from), side(config.to), place(config.from),
                     place(config.to));
}

// What all work of one configuration has in common.
struct KinetoConfig {
  std::string_view category;
  std::string name, arguments;
};

KinetoConfig kineto_config(const WorkConfig& config, const std::string& name) {
  if (config.kind == WorkKind::copy) {
    return {is_memset(config) ? "gpu_memset" : "gpu_memcpy", json_string(kineto_copy_name(config)),
            fmt::format(R"("bytes":{})", config.bytes)};
  }
  if (config.merged > 0) return {"kernel", name, fmt::format(R"("merged kernels":{})", config.merged)};
  const recording::LaunchConfig& launch = config.launch;
  return {"kernel", name,
          fmt::format(R"("registers per thread":{},"shared memory":{},"grid":[{},{},{}],"block":[{},{},{}])",
                      launch.registers, launch.shared_bytes, launch.grid_x, launch.grid_y, launch.grid_z,
                      launch.block_x, launch.block_y, launch.block_z)};
}

std::string pytorch_collective(const std::string& nccl_call) {
  const std::string name = lower_case(nccl_call.substr(nccl_call.starts_with("nccl") ? 4 : 0));
  return name == "reducescatter" ? "reduce_scatter" : name == "alltoall" ? "all_to_all" : name;
}

class KinetoTrace {
 public:
  KinetoTrace(const ExportedJob& job, const Members& members, const Selection& selection, Output& output)
      : job_(job),
        members_(members),
        selection_(selection),
        timeline_(selection.timeline),
        process_(selection.rank.process),
        output_(output) {
    for (const std::string& name : timeline_.names) names_.push_back(json_string(name));
    for (const WorkConfig& config : timeline_.configs)
      configs_.push_back(kineto_config(config, names_[config.name]));
    for (const GpuWork& work : timeline_.work) free_stream_ = std::max(free_stream_, work.stream + 1);
  }

  void write() {
    add_header();
    add_steps();
    for (const Index index : selection_.ranges) add_range(timeline_.ranges[index]);
    for (const Index index : selection_.calls) add_call(index);
    for (const Index index : selection_.work) add_work(index);
    for (const CounterTrack& track : timeline_.counters) add_samples(track);
    for (const Thread& thread : timeline_.threads)
      add_thread_name(process_.pid, thread.id, fmt::format("thread {} ({})", thread.id, thread.name));
    for (const auto& [device, stream] : streams_)
      add_thread_name(device, stream, fmt::format("stream {}", stream));
    output_.write("\n]}\n");
    output_.finish();
  }

 private:
  void add_header() {
    std::vector<std::string> groups, devices;
    for (const auto& [communicator, membership] : selection_.rank.communicator_ranks) {
      groups.push_back(fmt::format(R"({{"pg_name": "{:x}", "pg_size": {}, "ranks": [{}]}})", communicator,
                                   membership.size, fmt::join(members_.at(communicator), ", ")));
    }
    for (const GpuInfo& gpu : process_.gpus_in_use())
      devices.push_back(fmt::format(R"({{"id": {}, "name": {}}})", gpu.ordinal, json_string(gpu.name)));
    const int rank = number(selection_.rank.identity.rank);
    // HolisticTraceAnalysis looks for the first `"rank": `, with the space.
    output_.print(
        R"({{"distributedInfo": {{"backend": "nccl", "rank": {}, "world_size": {}, "pg_config": [{}]}},)",
        rank, std::max(job_.expected_ranks, number(job_.ranks.rbegin()->first) + 1), join(groups, ", "));
    output_.print(
        "\n"
        R"("schemaVersion": 1, "deviceProperties": [{}], "host_name": {}, "traceName": {},)"
        "\n"
        R"("displayTimeUnit": "ms", "baseTimeNanoseconds": {}, "traceEvents": [)"
        "\n"
        R"({{"ph":"M","name":"process_name","pid":{},"tid":0,"args":{{"name":"rank {}"}}}})",
        join(devices, ", "), json_string(process_.host), json_string(job_.session.name),
        job_.session.launched_wall.count(), process_.pid, rank);
  }

  void add_steps() {
    const auto marks_step = [&](const Slice& range) {
      return timeline_.names[range.name].starts_with("ProfilerStep#");
    };
    if (std::any_of(timeline_.ranges.begin(), timeline_.ranges.end(), marks_step)) return;
    const HostSteps steps = find_host_steps(timeline_, selection_.rank.tree, job_.step_glob);
    for (size_t step = 0; step < steps.spans.size(); ++step) {
      if (touches(steps.spans[step], selection_.host_span))
        add_annotation(fmt::format(R"("ProfilerStep#{}")", step), steps.thread, steps.spans[step]);
    }
  }

  void add_range(const Slice& range) {
    const std::string& name = timeline_.names[range.name];
    const bool needs_prefix = range.category == Category::nccl_call && name.find(':') == std::string::npos;
    add_annotation(needs_prefix ? json_string("nccl:" + pytorch_collective(name)) : names_[range.name],
                   range.thread, range.span);
  }

  void add_annotation(std::string_view name, Index thread, Interval span) {
    begin_event("user_annotation", name, process_.pid, timeline_.threads[thread].id, span);
    output_.write("}}");
  }

  void add_call(Index index) {
    const Slice& call = timeline_.calls[index];
    const std::string& name = timeline_.names[call.name];
    begin_event(name.starts_with("cuda") || name.starts_with("hip") ? "cuda_runtime" : "cuda_driver",
                names_[call.name], process_.pid, timeline_.threads[call.thread].id, call.span);
    output_.print(R"("correlation":{}}}}})", correlation_id(index));
  }

  void add_work(Index index) {
    const GpuWork& work = timeline_.work[index];
    const KinetoConfig& config = configs_[work.config];
    // Readers tell GPU work by a stream above 0.
    const uint32_t stream = work.stream == 0 ? free_stream_ : work.stream;
    streams_.emplace(work.device, stream);
    begin_event(config.category, config.name, work.device, stream, work.span);
    output_.print(R"("device":{},"stream":{},"correlation":{},{})", work.device, stream,
                  correlation_id(work.launch), config.arguments);
    if (work.kind == WorkKind::copy && work.span.length() > Time(0)) {
      output_.print(R"json(,"memory bandwidth (GB/s)":{:.6g})json",
                    static_cast<double>(timeline_.configs[work.config].bytes) /
                        static_cast<double>(work.span.length().count()));
    }
    if (const NcclCall* call = work.kind == WorkKind::communication ? carried_call(work) : nullptr)
      add_collective(*call);
    output_.write("}}");
  }

  void add_samples(const CounterTrack& track) {
    const std::string name = json_string(track.name);
    selection_.for_each_sample(track, [&](Interval span, float value) {
      output_.print(
          ",\n"
          R"({{"ph":"C","name":{},"pid":{},"tid":0,"ts":{:.3f},"args":{{"value":{}}}}})",
          name, track.device, static_cast<double>(span.start.count()) / 1000, value);
    });
  }

  // The format has room for one call in a kernel. Of an exchange both ends name the same message: that to
  // the higher rank.
  [[nodiscard]] const NcclCall* carried_call(const GpuWork& work) const {
    const auto launch =
        std::lower_bound(timeline_.nccl_launches.begin(), timeline_.nccl_launches.end(), work.launch,
                         [](const NcclLaunch& one, Index wanted) { return one.launch < wanted; });
    if (launch == timeline_.nccl_launches.end() || launch->launch != work.launch || launch->part > 0)
      return nullptr;
    for (Index index = launch->first; index < launch->end; ++index) {
      const NcclCall& call = timeline_.nccl_calls[index];
      const auto membership = selection_.rank.communicator_ranks.find(call.communicator);
      if (call.peer < 0 || membership == selection_.rank.communicator_ranks.end()) continue;
      if ((timeline_.names[call.name] == "ncclSend") == (call.peer > membership->second.rank)) return &call;
    }
    return &timeline_.nccl_calls[launch->first];
  }

  void add_collective(const NcclCall& call) {
    const std::string name = pytorch_collective(timeline_.names[call.name]);
    const auto group = members_.find(call.communicator);
    const size_t size = group == members_.end() ? 0 : group->second.size();
    // NCCL counts the bytes for one peer.
    const auto bytes = [&](bool of_all) { return call.bytes * (of_all ? std::max<size_t>(size, 1) : 1); };
    output_.print(R"(,"Collective name":{},"dtype":"Byte","In msg nelems":{},"Out msg nelems":{})",
                  json_string(name), bytes(has_any(name, {"scatter", "all_to_all"})),
                  bytes(has_any(name, {"gather", "all_to_all"})));
    if (size == 0) return;
    output_.print(R"(,"Process Group Name":"{:x}","Group size":{},"Seq":{})", call.communicator, size,
                  call.sequence);
    if (call.peer >= 0 && static_cast<size_t>(call.peer) < size) {
      output_.print(R"(,"{} Rank":{})", name == "recv" ? "Src" : "Dst",
                    group->second[static_cast<size_t>(call.peer)]);
    }
  }

  // Leaves the arguments open.
  void begin_event(std::string_view category, std::string_view name, int pid, uint32_t tid, Interval span) {
    const int64_t start = std::abs(span.start.count()), length = span.length().count();
    output_.print(
        ",\n"
        R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}{}.{:03},"dur":{}.{:03},"args":{{)",
        category, name, pid, tid, span.start < Time(0) ? "-" : "", start / 1000, start % 1000, length / 1000,
        length % 1000);
  }

  void add_thread_name(int pid, uint32_t tid, const std::string& name) {
    output_.print(
        ",\n"
        R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
        pid, tid, json_string(name));
  }

  const ExportedJob& job_;
  const Members& members_;
  const Selection& selection_;
  const Timeline& timeline_;
  const ProcessInfo& process_;
  Output& output_;
  std::vector<std::string> names_;
  std::vector<KinetoConfig> configs_;
  std::set<std::pair<uint16_t, uint32_t>> streams_;
  uint32_t free_stream_ = 1;
};

class KinetoFolder : public Exporter {
 public:
  KinetoFolder(const ExportedJob& job, const Draft& draft) : job_(job), draft_(draft) {
    if (::mkdir(draft.result().c_str(), 0777) != 0) throw_errno("cannot create " + draft.target());
    constexpr int largest_group = 1 << 20;
    for (const auto& [rank, chosen] : job.ranks) {
      for (const auto& [communicator, membership] : chosen.communicator_ranks) {
        std::vector<int>& members = members_[communicator];
        if (membership.rank < 0 || membership.rank >= membership.size || membership.size > largest_group)
          continue;
        members.resize(std::max(members.size(), static_cast<size_t>(membership.size)), -1);
        members[static_cast<size_t>(membership.rank)] = number(rank);
      }
    }
  }

  void add(const Selection& selection) override {
    Output output(draft_,
                  fmt::format("{}/rank-{:05}.json", draft_.result(), number(selection.rank.identity.rank)));
    KinetoTrace(job_, members_, selection, output).write();
  }
  void finish() override {}

 private:
  const ExportedJob& job_;
  const Draft& draft_;
  Members members_;
};

}  // namespace

std::unique_ptr<Exporter> to_kineto(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<KinetoFolder>(job, draft);
}

}  // namespace gpu_profile::exporting
