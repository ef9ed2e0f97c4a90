#include "core/export/kineto/kineto.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include <set>

#include "core/base/text.hpp"
#include "core/export/arguments.hpp"
#include "core/export/json_text.hpp"
#include "core/export/kineto/events.hpp"
#include "core/export/kineto/input_lists.hpp"

namespace gpu_profile::exporting {
namespace {

using recording::Memory;

// By communicator: the job's rank for each of its ranks, or -1.
using GroupMembers = std::map<uint64_t, std::vector<int>>;

// No real communicator is larger, and a forged size must not take all memory.
constexpr int largest_group = 1 << 20;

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
  if (config.merged > 0)
    return {"kernel", json_string(name), fmt::format(R"("merged kernels":{})", config.merged)};
  const recording::LaunchConfig& launch = config.launch;
  return {"kernel", json_string(name),
          fmt::format(R"("registers per thread":{},"shared memory":{},"grid":[{},{},{}],"block":[{},{},{}])",
                      launch.registers, launch.shared_bytes, launch.grid_x, launch.grid_y, launch.grid_z,
                      launch.block_x, launch.block_y, launch.block_z)};
}

std::string pytorch_collective(const std::string& nccl_call) {
  const std::string name = lower_case(nccl_call.substr(nccl_call.starts_with("nccl") ? 4 : 0));
  return name == "reducescatter" ? "reduce_scatter" : name == "alltoall" ? "all_to_all" : name;
}

std::string pytorch_annotation(const std::string& nccl_call) {
  return json_string("nccl:" + pytorch_collective(nccl_call));
}

// A category that PyTorch has no word for keeps our name.
std::string_view kineto_category(const SliceEvent& slice) {
  if (slice.category.list == SliceList::ranges) return "user_annotation";
  if (slice.category.category == Category::torch_operator) return "cpu_op";
  if (slice.category.category != Category::cuda_call) return slice.category.name;
  return slice.name->starts_with("cuda") || slice.name->starts_with("hip") ? "cuda_runtime" : "cuda_driver";
}

class KinetoSink : public Sink {
 public:
  KinetoSink(Output output, const ExportedJob& job, const GroupMembers& members, const ExportedRank& rank,
             Interval span)
      : output_(std::move(output)), members_(members), rank_(rank) {
    add_header(job);
    // HolisticTraceAnalysis keeps the numbers of events in the narrowest type that holds the correlation ids,
    // and with pandas 3 fails if there are more events than that type counts.
    add_on_own_track("export", "export", "exported time", span,
                     fmt::format(R"("correlation":{})", INT32_MAX));
    for (const JobMark& mark : job.marks) add_mark(mark);
  }

  [[nodiscard]] Needs needs() const override {
    return {.steps = true, .flows = true, .clocks = true, .notes = true, .allocator = true};
  }

  void add_thread(Shared<Thread> thread) override { threads_.push_back(thread); }
  void add_stream(Stream stream) override { free_stream_ = std::max(free_stream_, stream.number + 1); }

  void add_step(const WalkedStep& step) override {
    events_.begin_slice("user_annotation", fmt::format(R"("ProfilerStep#{}")", step.number),
                        {rank_.process.pid, step.thread->id}, step.span);
    output_.write("}}");
  }

  void add_slice(const SliceEvent& slice) override {
    const bool needs_prefix =
        slice.category.category == Category::nccl_call && slice.name->find(':') == std::string::npos;
    const std::string& name =
        needs_prefix ? nccl_names_.of(slice.name, pytorch_annotation) : names_.of(slice.name, json_string);
    const KinetoEvents::Track track{rank_.process.pid, slice.origin.thread->id};
    events_.begin_slice(kineto_category(slice), name, track, slice.span);
    for (const Argument& argument : slice.arguments) {
      if (slice.category.category == Category::torch_operator && argument.name == "inputs")
        output_.write(input_lists_.of(argument.text, input_lists));
    }
    std::string members = json_members(slice.arguments);
    if (slice.collective != nullptr) for_each_argument_of(*slice.collective, adding_to(members));
    output_.write(members);
    if (slice.origin.correlation != 0)
      output_.write(members.empty() ? "" : ",", R"("correlation":)", slice.origin.correlation);
    output_.write("}}");
    for (const LaunchArrow& flow : slice.flows) events_.add_flow(false, flow.id, track, slice.span.start);
  }

  void add_work(const WorkEvent& work) override {
    const KinetoConfig& config =
        configs_.of(work.config, [&](const WorkConfig& one) { return kineto_config(one, *work.name); });
    // Readers tell GPU work by a stream above 0.
    const Stream stream{work.stream.device, work.stream.number == 0 ? free_stream_ : work.stream.number};
    used_streams_.insert(stream);
    events_.begin_slice(config.category, config.name, {stream.device, stream.number}, work.span);
    output_.write(R"("device":)", stream.device, R"(,"stream":)", stream.number, R"(,"correlation":)",
                  work.launch.correlation, ',', config.arguments);
    if (work.config->kind == WorkKind::copy && work.span.length() > Time(0)) {
      output_.print(
          R"json(,"memory bandwidth (GB/s)":{:.6g})json",
          static_cast<double>(work.config->bytes) / static_cast<double>(work.span.length().count()));
    }
    if (!work.nccl_calls.empty()) add_collective(call_to_name(work.nccl_calls));
    if (work.collective != nullptr && work.collective->matched)
      output_.write(R"(,"wait_ns":)", work.collective->wait().count());
    output_.write("}}");
    if (work.flow != 0) events_.add_flow(true, work.flow, {stream.device, stream.number}, work.span.start);
  }

  void add_counter(const CounterEvent& counter) override {
    const std::string name = json_string(counter.name);
    for (size_t sample = 0; sample < counter.spans.size(); ++sample) {
      output_.print(
          ",\n"
          R"({{"ph":"C","name":{},"pid":{},"tid":0,"ts":{:.3f},"args":{{"value":{}}}}})",
          name, counter.device, static_cast<double>(counter.spans[sample].start.count()) / 1000,
          counter.text_at(sample));
    }
  }

  void add_note(const NoteEvent& note) override {
    add_on_own_track(note.track, note.category, note.name, note.span, json_members(note.arguments));
  }

  // As PyTorch's profiler has them with profile_memory, but one stands for a stretch of calls.
  void add_allocator_level(const AllocatorEvent& level) override {
    events_.begin_instant("cpu_instant_event", R"("[memory]")", own_track("allocator"), level.time);
    output_.write(R"("Device Type":1,"Device Id":)", level.device, R"(,"Addr":0,"Bytes":)", level.change,
                  R"(,"Total Allocated":)", level.allocated, R"(,"Total Reserved":)", level.reserved, "}}");
  }

  void finish() override {
    for (const Shared<Thread> thread : threads_)
      events_.add_thread_name({rank_.process.pid, thread->id},
                              fmt::format("thread {} ({})", thread->id, thread->name));
    for (const Stream stream : used_streams_)
      events_.add_thread_name({stream.device, stream.number}, fmt::format("stream {}", stream.number));
    output_.write("\n]}\n");
    output_.finish();
  }

 private:
  void add_header(const ExportedJob& job) {
    const ProcessInfo& process = rank_.process;
    std::vector<std::string> groups, devices;
    for (const auto& [communicator, own] : rank_.communicator_ranks) {
      groups.push_back(fmt::format(R"({{"pg_name": "{:x}", "pg_size": {}, "ranks": [{}]}})", communicator,
                                   own.size, fmt::join(members_.at(communicator), ", ")));
    }
    for (const GpuInfo& gpu : process.gpus_in_use())
      devices.push_back(fmt::format(R"({{"id": {}, "name": {}}})", gpu.ordinal, json_string(gpu.name)));
    const int rank = number(rank_.identity.rank);
    // HolisticTraceAnalysis looks for the first `"rank": `, with the space.
    output_.print(
        R"({{"distributedInfo": {{"backend": "nccl", "rank": {}, "world_size": {}, "pg_config": [{}]}},)",
        rank, std::max(job.expected_ranks, number(job.ranks.rbegin()->first) + 1), join(groups, ", "));
    output_.print(
        "\n"
        R"("schemaVersion": 1, "deviceProperties": [{}], "host_name": {}, "traceName": {},)"
        "\n"
        R"("displayTimeUnit": "ms", "baseTimeNanoseconds": {}, "traceEvents": [)"
        "\n"
        R"({{"ph":"M","name":"process_name","pid":{},"tid":0,"args":{{"name":"rank {}"}}}})",
        join(devices, ", "), json_string(process.host), json_string(job.session.name),
        job.session.launched_wall.count(), process.pid, rank);
  }

  // The format has room for one call in a kernel. Of an exchange both ends name the same message: that to
  // the higher rank.
  [[nodiscard]] const CarriedCall& call_to_name(std::span<const CarriedCall> calls) const {
    for (const CarriedCall& carried : calls) {
      const auto own = rank_.communicator_ranks.find(carried.call->communicator);
      if (carried.call->peer < 0 || own == rank_.communicator_ranks.end()) continue;
      if ((*carried.name == "ncclSend") == (carried.call->peer > own->second.rank)) return carried;
    }
    return calls[0];
  }

  void add_collective(const CarriedCall& carried) {
    const NcclCall& call = *carried.call;
    const std::string name = pytorch_collective(*carried.name);
    const auto group = members_.find(call.communicator);
    const size_t size = group == members_.end() ? 0 : group->second.size();
    // NCCL counts the bytes for one peer.
    const auto bytes = [&](bool of_all) { return call.bytes * (of_all ? std::max<size_t>(size, 1) : 1); };
    output_.print(R"(,"Collective name":{},"dtype":"Byte","In msg nelems":{},"Out msg nelems":{})",
                  json_string(name), bytes(has_any(name, {"scatter", "all_to_all"})),
                  bytes(has_any(name, {"gather", "all_to_all"})));
    if (size == 0 || call.sequence == recording::unnumbered) return;
    output_.print(R"(,"Process Group Name":"{:x}","Group size":{},"Seq":{})", call.communicator, size,
                  call.sequence);
    if (call.peer >= 0 && static_cast<size_t>(call.peer) < size) {
      output_.print(R"(,"{} Rank":{})", name == "recv" ? "Src" : "Dst",
                    group->second[static_cast<size_t>(call.peer)]);
    }
  }

  static ArgumentVisitor adding_to(std::string& members) {
    return [&](const Argument& argument) {
      members += (members.empty() ? "" : ",") + json_members({&argument, 1});
    };
  }

  // The steps are there already, as PyTorch marks them.
  void add_mark(const JobMark& mark) {
    if (mark.kind == JobMark::Kind::step) return;
    const bool is_own = mark.ranks.empty() || std::ranges::count(mark.ranks, rank_.identity.rank) > 0;
    if (mark.kind == JobMark::Kind::phase && !is_own) return;
    std::string members;
    for_each_argument_of(mark, adding_to(members));
    add_on_own_track(fmt::format("{}s", mark.category()), mark.category(), mark.name, mark.span, members);
  }

  // Readers build a tree from each thread's events, so what does not nest with those gets a thread of its
  // own.
  KinetoEvents::Track own_track(const std::string& name) {
    // Above the ids that Linux gives, and within what readers take for an integer.
    constexpr uint32_t first_own_tid = 2'000'000'000;
    const auto [known, is_new] = own_tracks_.try_emplace(name, first_own_tid + size_of(own_tracks_));
    const KinetoEvents::Track track{rank_.process.pid, known->second};
    if (is_new) events_.add_thread_name(track, name);
    return track;
  }

  void add_on_own_track(const std::string& track, std::string_view category, const std::string& name,
                        Interval span, const std::string& members) {
    span.length() > Time(0)
        ? events_.begin_slice(category, json_string(name), own_track(track), span)
        : events_.begin_instant(category, json_string(name), own_track(track), span.start);
    output_.write(members, "}}");
  }

  Output output_;
  KinetoEvents events_{output_};
  const GroupMembers& members_;
  ExportedRank rank_;
  Memo<std::string> names_, nccl_names_, input_lists_;
  Memo<KinetoConfig> configs_;
  std::vector<Shared<Thread>> threads_;
  std::set<Stream> used_streams_;
  std::map<std::string, uint32_t> own_tracks_;
  uint32_t free_stream_ = 1;  // stands in for stream 0
};

class KinetoFolder : public Exporter {
 public:
  KinetoFolder(const ExportedJob& job, const Draft& draft) : job_(job), draft_(draft) {
    if (::mkdir(draft.result().c_str(), 0777) != 0) throw_errno("cannot create " + draft.target());
    for (const auto& [rank, exported] : job.ranks) {
      for (const auto& [communicator, own] : exported.communicator_ranks) {
        std::vector<int>& members = members_[communicator];
        if (own.rank < 0 || own.rank >= own.size || own.size > largest_group) continue;
        members.resize(std::max(members.size(), static_cast<size_t>(own.size)), -1);
        members[static_cast<size_t>(own.rank)] = number(rank);
      }
    }
  }

  std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval span) override {
    const std::string path = fmt::format("{}/rank-{:05}.json", draft_.result(), number(rank.identity.rank));
    return std::make_unique<KinetoSink>(Output(draft_, path), job_, members_, rank, span);
  }

 private:
  const ExportedJob& job_;
  const Draft& draft_;
  GroupMembers members_;
};

}  // namespace

std::unique_ptr<Exporter> to_kineto(const ExportedJob& job, const Draft& draft) {
  return std::make_unique<KinetoFolder>(job, draft);
}

}  // namespace gpu_profile::exporting
