#include "core/import/kineto/recording.hpp"

#include <fmt/core.h>

#include "core/import/kineto/limits.hpp"
#include "core/import/recordings.hpp"
#include "core/model/communicators.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/reader.hpp"
#include "core/recording/writer.hpp"

namespace gpu_profile::kineto {
namespace {

namespace fact = recording::fact;
using importing::add_facts;
using recording::Batch;
using recording::Id;
using recording::Ticks;

recording::Anchor anchor_at(int64_t wall_ns, const TracedJob& job) {
  return importing::anchor_at(wall_ns, job.start_ns);
}

std::string base_name(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

Fields rank_facts(const Session& session, const TracedJob& job, const TracedRank& rank) {
  Fields facts = importing::common_facts(session, fact::role_process, rank.host);
  importing::set_rank_facts(facts, rank.traces[0].pid, rank.rank, job.world_size);
  if (rank.replica != 0) facts[std::string(fact::variable_prefix) + "REPLICA"] = std::to_string(rank.replica);
  std::vector<std::string> names, untimed;
  double elements = 0, operators = 0;
  for (const Trace& trace : rank.traces) {
    elements += trace.input_elements;
    operators += static_cast<double>(trace.sized_operators);
    names.push_back(base_name(trace.path));
    for (const auto& [name, version] : trace.header.versions)
      facts[name == "cupti" ? fact::cupti_version : fact::version_prefix + name] = version;
    for (const auto& [thread, name] : trace.thread_names)
      facts[fact::thread_prefix + std::to_string(thread)] = name;
    if (trace.untimed > 0) untimed.push_back(fmt::format("{} in {}", trace.untimed, names.back()));
    if (trace.operators > max_operators) {
      facts[std::string(fact::problem_prefix) + "framework-too-many-operators"] =
          "The trace has more than 50 million operators, so they are left out. Trace fewer steps to see "
          "them.";
    }
    if (trace.header.stopped_early) {
      facts[std::string(fact::problem_prefix) + "records-dropped"] =
          "PyTorch's profiler ran out of buffers and stopped tracing the GPU early. Trace fewer steps.";
    }
  }
  if (rank.clock_shift != 0s) importing::set_shifted_clock_fact(facts, job.largest_shift);
  if (operators > 0) facts[fact::mean_input] = fmt::format("{:.0f}", elements / operators);
  facts[fact::imported] = importing::join_first(names, ", ");
  importing::set_untimed_fact(facts, untimed);
  return facts;
}

// Replicas have process groups of the same names.
uint64_t communicator_of(uint64_t group, int replica) {
  return replica == 0 ? group : hash_of({group, static_cast<uint64_t>(replica)});
}

// ROCm's events number the GPUs after the CPUs, and its header from 0.
std::string device_name(const Header& header, uint32_t ordinal) {
  const auto& names = header.device_names;
  if (const auto name = names.find(ordinal); name != names.end()) return name->second;
  const auto is_as_first = [&](const auto& other) { return other.second == names.begin()->second; };
  return !names.empty() && std::all_of(names.begin(), names.end(), is_as_first) ? names.begin()->second : "";
}

void add_devices_and_groups(Batch& batch, Ticks time, const TracedRank& rank) {
  std::set<uint32_t> devices;
  std::set<uint64_t> groups;
  for (const Trace& trace : rank.traces) {
    for (const uint32_t ordinal : trace.devices) {
      if (!devices.insert(ordinal).second) continue;
      batch.add(recording::Device{ordinal, recording::DeviceUse::worked, "", "",
                                  device_name(trace.header, ordinal).substr(0, importing::longest_short_name),
                                  ""});
    }
    for (const auto& [id, group] : trace.groups) {
      if (groups.insert(id).second)
        batch.add(recording::Communicator{time, "ncclCommInitRank", communicator_of(id, rank.replica), 0,
                                          group.size, group.index_of(rank.rank_in_replica)});
    }
  }
}

// A trace tells a GPU's size, and not how much of it is in use.
void add_device_sizes(Batch& batch, Ticks time, const Trace& trace) {
  for (const auto& [ordinal, bytes] : trace.header.device_bytes) {
    if (trace.memory_devices.contains(ordinal))
      batch.add(recording::DeviceMemory{static_cast<int64_t>(time), ordinal, 0, bytes});
  }
}

// Moves the rows of a rank's drafts onto one clock and into one set of ids, and drops those with no valid
// time.
class DraftJoiner {
 public:
  explicit DraftJoiner(int replica) : replica_(replica) {}

  void begin(const Trace& trace, const TracedJob& job) {
    const bool begins_early =
        trace_ == nullptr && job.common_step && trace.steps.begin()->first < *job.common_step;
    trace_ = &trace;
    time_shift_ = anchor_at(trace.header.base_ns, job).ticks;
    valid_ = {anchor_at(trace.start_ns, job).monotonic_ns, anchor_at(trace.end_ns, job).monotonic_ns};
    if (begins_early || trace.launches_nccl)
      counts_from_ = begins_early ? static_cast<Ticks>(trace.steps.at(*job.common_step)) + time_shift_ : 0;
    id_shift_ = last_id_;
    // A process never uses a correlation id twice, but one that was restarted does.
    correlation_shift_ = trace.first_correlation <= last_correlation_ ? last_correlation_ : 0;
    last_correlation_ = std::max(last_correlation_, trace.last_correlation + correlation_shift_);
  }

  void move(Batch& batch) {
    if (trace_->operators > max_operators) batch.rows<recording::Operator>().clear();
    batch.for_each([&]<class Row>(std::vector<Row>& rows) {
      if constexpr (!recording::describes<Row> || std::is_same_v<Row, recording::FailedAllocation>) {
        for (Row& row : rows) move_row(row);
        std::erase_if(rows, [&](const Row& row) { return !is_timed(row); });
      }
    });
  }

 private:
  template <class Row>
  void move_row(Row& row) {
    if constexpr (requires { row.start; }) row.start += time_shift_;
    if constexpr (requires { row.time; }) row.time += time_shift_;
    if constexpr (requires { row.correlation; })
      row.correlation += row.correlation == 0 ? 0 : correlation_shift_;
    if constexpr (requires { row.stream_number; }) row.event += correlation_shift_;
    if constexpr (requires { row.id; }) move_id(row.id);
    if constexpr (requires { row.name; }) move_id(row.name);
    if constexpr (requires { row.domain; }) move_id(row.domain);
    if constexpr (requires { row.stream; }) move_id(row.stream);
    if constexpr (requires { row.config; }) move_id(row.config);
    if constexpr (std::is_same_v<Row, recording::String>) {
      if (row.text == "ncclSend" || row.text == "ncclRecv") directions_[row.id] = row.text;
    }
    if constexpr (std::is_same_v<Row, recording::NcclCall>) number(row);
    if constexpr (std::is_same_v<Row, recording::Frame>) {
      for (Id* id : {&row.caller, &row.function, &row.file}) move_id(*id);
    }
    if constexpr (std::is_same_v<Row, recording::Operator>) move_id(row.inputs);
    if constexpr (std::is_same_v<Row, recording::ThreadSample> || std::is_same_v<Row, recording::Operator>) {
      move_id(row.python);
      cut_to_trace(row);
    }
  }

  // Python runs before the trace's first launch too, and an operator may end after its last.
  void cut_to_trace(auto& row) const {
    const int64_t start = std::max(static_cast<int64_t>(row.start), valid_.start);
    const int64_t end = std::min(static_cast<int64_t>(row.start + row.duration), valid_.end);
    if (start >= end) return;
    row.start = static_cast<Ticks>(start);
    row.duration = static_cast<Ticks>(end - start);
  }

  [[nodiscard]] bool is_timed(const auto& row) const {
    const auto holds = [&](Ticks start, Ticks end) {
      return valid_.holds({static_cast<int64_t>(start), static_cast<int64_t>(end)});
    };
    if constexpr (requires { row.start + row.duration; }) return holds(row.start, row.start + row.duration);
    if constexpr (requires { row.time; }) return holds(row.time, row.time);
    return true;
  }

  void move_id(Id& id) {
    if (id != 0) id += id_shift_;
    last_id_ = std::max(last_id_, id);
  }

  // PyTorch numbers a rank's sends and receives together, so the two ends of one do not agree.
  void number(recording::NcclCall& call) {
    const std::string& direction = directions_[call.name];
    // A kernel's start does not tell in which step it was launched.
    if (call.time >= counts_from_ && trace_->launches_nccl) counts_from_ = 0;
    const uint64_t count =
        counts_from_ != 0 ? recording::unnumbered : counts_[{call.communicator, call.peer, direction}]++;
    if (!direction.empty() || !trace_->groups.at(call.communicator).numbered) call.sequence = count;
    call.communicator = communicator_of(call.communicator, replica_);
  }

  int replica_;
  const Trace* trace_ = nullptr;
  Ticks time_shift_ = 0;
  Span valid_;             // in ticks
  Ticks counts_from_ = 0;  // the calls before it are in steps that another rank did not trace
  Id id_shift_ = 0, last_id_ = 0;
  uint32_t correlation_shift_ = 0, last_correlation_ = 0;
  std::map<Id, std::string> directions_;  // by the call's name; empty for a collective
  std::map<std::tuple<uint64_t, int32_t, std::string>, uint64_t> counts_;
};

}  // namespace

void write_rank_recording(const Session& session, const TracedJob& job, const TracedRank& rank) {
  const recording::Anchor first = anchor_at(rank.traces.front().start_ns, job);
  const recording::Anchor last = anchor_at(rank.traces.back().end_ns, job);
  recording::Writer writer(importing::create_rank_file(session, rank.host, rank.traces[0].pid));
  Batch batch;
  add_facts(batch, first.ticks, rank_facts(session, job, rank));
  add_devices_and_groups(batch, first.ticks, rank);
  for (uint32_t index = 0; const Interval& cycle : job.cycles)
    batch.add(recording::Window{++index, cycle.start.count(), cycle.end.count()});
  writer.write(batch, first, first.ticks);

  DraftJoiner joiner(rank.replica);
  recording::Anchor earlier_end = first;
  for (const Trace& trace : rank.traces) {
    joiner.begin(trace, job);
    // Each draft has dictionaries of its own, so a window's report can begin to read here.
    add_device_sizes(batch, first.ticks, trace);
    writer.write(batch, earlier_end, anchor_at(trace.start_ns, job).ticks, recording::chunk_stands_alone);
    earlier_end = anchor_at(std::max(earlier_end.wall_ns, trace.end_ns), job);
    for (recording::Reader draft(trace.draft); draft.next();) {
      batch = draft.tables();
      joiner.move(batch);
      writer.write(batch, last, anchor_at(trace.start_ns, job).ticks);
    }
  }
  add_facts(batch, last.ticks, {{fact::ended, ""}});
  writer.write(batch, last, last.ticks);
}

}  // namespace gpu_profile::kineto
