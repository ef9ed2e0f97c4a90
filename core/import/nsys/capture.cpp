#include "core/import/nsys/capture.hpp"

#include "core/base/text.hpp"
#include "core/import/names.hpp"
#include "core/import/nsys/exports.hpp"
#include "core/import/nsys/nvtx.hpp"
#include "core/import/nsys/own_export.hpp"
#include "core/import/nsys/target.hpp"
#include "core/import/recordings.hpp"
#include "core/model/communicators.hpp"
#include "core/recording/facts.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile::nsys {
namespace {

// docs/import-nsys.md states these. They bound what is kept of a file until its events are converted.
constexpr size_t most_processes = 65'536, most_gpus = 256;
constexpr size_t most_kept_things = 1'000'000;

bool is_plausible(int64_t time) {
  return time > -never.count() / 2 && time < never.count() / 2;
}

// The last of a process's NCCL kernels, by which the wall clocks of hosts are compared.
class LastMeetings {
 public:
  void add(Span span, const std::string& operation) {
    // Enough that a few may be timed wrongly.
    constexpr size_t most_kept = 32;
    all_.widen(span);
    has_peers_ |= operation == "SendRecv";
    if (operation != "AllReduce" && operation != "AllGather" && operation != "ReduceScatter") return;
    ++count_;
    last_.emplace(span.end, span.start);
    if (last_.size() > most_kept) last_.erase(last_.begin());
  }

  // Ranks with equally many are taken to be in step, but the stages of a pipeline keep a distance.
  [[nodiscard]] importing::TraceMeetings meetings(Span valid) const {
    importing::TraceMeetings meetings;
    if (all_.start <= all_.end && valid.holds(all_)) meetings.steps[0] = all_;
    for (uint64_t place = 0; const auto& [end, start] : last_) {
      const uint64_t key = hash_of({count_, place++});
      if (!has_peers_ && valid.holds({start, end})) meetings.collectives[key] = {start, end};
    }
    return meetings;
  }

 private:
  Span all_;
  uint64_t count_ = 0;
  bool has_peers_ = false;
  std::multimap<int64_t, int64_t> last_;  // their starts, by their ends
};

class Surveyor {
 public:
  Surveyor(Database& database, Capture& capture) : database_(database), capture_(capture) {}

  void add_work(const std::string& table) {
    const bool is_of_graphs = table == graph_table;
    // Unified memory's migrations are no work of a stream.
    for (Rows row = database_.query(table, "SELECT " + capture_.process_in("globalPid") +
                                               ", [start] + 0, [end] + 0, [deviceId], coalesce([shortName], "
                                               "[demangledName]) FROM [] WHERE ifnull([copyKind], 0) < 11");
         row.next();) {
      CapturedProcess& process = capture_.processes[row.small(0)];
      if (capture_.processes.size() > most_processes)
        throw Refusal::beyond_limit("more than 65,536 processes");
      const Span span{row.number(1), row.number(2)};
      if (!is_timed(row, process)) continue;
      ++process.work;
      process.has_whole_graphs |= is_of_graphs;
      validate(row.small(0), [&](auto& times) { times.add_work(span, row.small(3)); });
      has_kernels_ |= table == kernel_table;
      const bool has_name_id = row.number(4) != 0 || row.text(4) == "0";
      if (const std::string* operation = has_name_id ? nccl_operation_of(row.number(4)) : nullptr)
        seen_[row.small(0)].meetings.add(span, *operation);
    }
  }

  void add_calls() {
    for (Rows row = database_.query(
             call_table, "SELECT " + capture_.process_in("globalTid") + ", [start] + 0, [end] + 0 FROM []");
         row.next();) {
      if (CapturedProcess* process = process_of(row); process == nullptr || !is_timed(row, *process))
        continue;
      validate(row.small(0), [&](auto& times) { times.add_host_event({row.number(1), row.number(2)}); });
      seen_[row.small(0)].calls.widen({row.number(1), row.number(2)});
    }
  }

  void add_nvtx_names() {
    for (Rows rows =
             database_.query(nvtx_table, NvtxRow::select(capture_) + " WHERE [eventType] IN (39, 75)");
         rows.next();) {
      CapturedProcess* process = process_of(rows);
      if (process == nullptr) continue;
      const NvtxRow row(rows, database_, capture_);
      const std::string_view name = row.name().substr(0, importing::longest_short_name);
      count_kept(1);
      if (row.is(NvtxType::domain)) {
        process->domains[row.domain_id()] = name;
      } else {
        set_thread_name(*process, row.thread(), name);
      }
    }
  }

  void add_nvtx_events() {
    PayloadReader payloads(database_);
    bool wants_payloads = false, has_payloads = false;
    for (Rows rows = database_.query(nvtx_table, NvtxRow::select(capture_)); rows.next();) {
      CapturedProcess* process = process_of(rows);
      if (process == nullptr) continue;
      const NvtxRow row(rows, database_, capture_);
      const std::string_view domain = row.domain(*process);
      process->calls_nccl |= domain == "NCCL";
      wants_payloads |= domain == "NCCL" || domain == python_domain;
      has_payloads |= row.has_payload();
      if (!row.is_range()) continue;
      const Span span = row.span();
      if (!is_plausible(span.start) || span.end < span.start) {
        ++process->untimed;
        continue;
      }
      validate(rows.small(0), [&](auto& times) { times.add_annotation(span); });
      if (domain == "NCCL" && row.has_payload() && row.name().starts_with("ncclComm")) {
        const std::string call(row.name().substr(0, importing::longest_short_name));
        // NCCL calls CUDA as it makes one. A file without those calls was cut to a later time.
        const bool is_whole = seen_[rows.small(0)].calls.start <= span.end;
        add_communicator(call, row.payload(payloads), is_whole, *process);
      }
    }
    capture_.lacks_payloads = wants_payloads && !has_payloads && !capture_.is_ours;
  }

  void finish() {
    // Communication would count as compute.
    if (has_kernels_ && !has_names_) {
      throw Refusal(Refusal::Cause::broken,
                    "has kernels without their names, which belong in its table StringIds. Export it again "
                    "with that table");
    }
    for (auto& [id, process] : capture_.processes) {
      const importing::ValidTimes valid = seen_[id].times.valid_times();
      if (valid.devices.size() > most_gpus) throw Refusal::beyond_limit("a process with more than 256 GPUs");
      process.id = id;
      process.pid = static_cast<int>(id);
      process.span = valid.span;
      process.untimed += valid.left_out;
      process.meetings = seen_[id].meetings.meetings(valid.span);
      for (const uint32_t device : valid.devices)
        process.gpus[device] = {{device & UINT16_MAX, recording::DeviceUse::worked, "", "", "", ""}, device};
    }
    std::erase_if(capture_.processes, [](const auto& entry) { return entry.second.gpus.empty(); });
  }

 private:
  struct Seen {
    importing::TimeValidator times;
    LastMeetings meetings;
    Span calls;
  };

  CapturedProcess* process_of(const Rows& row) {
    const auto found = capture_.processes.find(row.small(0));
    return found == capture_.processes.end() ? nullptr : &found->second;
  }

  static bool is_timed(const Rows& row, CapturedProcess& process) {
    const bool timed = row.has(1) && row.has(2) && is_plausible(row.number(1)) &&
                       is_plausible(row.number(2)) && row.number(1) <= row.number(2);
    process.untimed += timed ? 0 : 1;
    return timed;
  }

  void validate(uint32_t process, const auto& add) {
    importing::TimeValidator& times = seen_[process].times;
    const size_t before = times.size();
    add(times);
    count_kept(times.size() - before);
  }

  void count_kept(size_t added) {
    if ((kept_ += added) > most_kept_things)
      throw Refusal::beyond_limit("more than a million names, communicators and separate stretches of time");
  }

  const std::string* nccl_operation_of(int64_t name) {
    const auto [known, is_new] = operations_.try_emplace(name);
    if (is_new) {
      count_kept(1);
      const std::string& text = database_.string(name);
      has_names_ |= !text.empty();
      if (const auto kernel = may_be_nccl(text) ? communication_of(text) : std::nullopt;
          kernel && kernel->is_nccl)
        known->second = kernel->operation;
    }
    return known->second.empty() ? nullptr : &known->second;
  }

  void add_communicator(const std::string& call, const Payload& payload, bool is_whole,
                        CapturedProcess& process) {
    const auto small = [&](std::string_view name) { return static_cast<int32_t>(payload.get(name, -1)); };
    const int32_t size = std::max(small("No. of ranks"), small("No. of devices"));
    if (size <= 0) return;
    count_kept(1);
    process.communicators.push_back({0, call, static_cast<uint64_t>(payload.get(communicator_field, 0)),
                                     static_cast<uint64_t>(payload.get("Parent NCCL communicator ID", 0)),
                                     size, small("Rank"), small("CUDA device"), small("Color"),
                                     small("Key")});
    if (is_whole && (call.starts_with("ncclCommInit") || call == "ncclCommSplit"))
      process.whole_communicators.insert(process.communicators.back().id);
  }

  Database& database_;
  Capture& capture_;
  std::map<uint32_t, Seen> seen_;
  std::unordered_map<int64_t, std::string> operations_;  // by the id of a kernel's name
  size_t kept_ = 0;
  bool has_kernels_ = false, has_names_ = false;
};

void check_is_export(Database& database) {
  const auto has = [&](const char* table) { return database.has(table); };
  if (std::ranges::none_of(std::array{"StringIds", "META_DATA_EXPORT", "EXPORT_META_DATA", kernel_table},
                           has))
    throw not_an_export("it has none of its tables", Refusal::Cause::foreign);
  for (const char* column : {"start", "end"}) {
    if (has(kernel_table) && !database.has(kernel_table, column)) {
      throw Refusal(Refusal::Cause::broken, std::string("is damaged: its table ") + kernel_table +
                                                " has no column " + column + ". Export it again");
    }
  }
}

}  // namespace

Capture survey_capture(Database& database, const std::string& path) {
  check_is_export(database);
  Capture capture;
  capture.path = path;
  read_session(database, capture);
  Rows first = database.query(kernel_table, "SELECT [globalPid] FROM [] LIMIT 1");
  capture.has_process = !first.next() || first.has(0);

  Surveyor surveyor(database, capture);
  for (const char* table : {kernel_table, copy_table, memset_table, graph_table}) surveyor.add_work(table);
  if (capture.processes.empty()) {
    throw Refusal(
        Refusal::Cause::broken,
        database.has(call_table)
            ? "has no GPU work, though it has calls of CUDA. Nsight Systems loses the work of a program that "
              "is killed or ends in _exit; end the capture before that, with --duration or --capture-range"
            : "has no GPU work. Record with nsys profile --trace=cuda,nvtx while the program uses a GPU");
  }
  surveyor.add_calls();
  surveyor.add_nvtx_names();
  surveyor.add_nvtx_events();
  surveyor.finish();
  if (capture.processes.empty())
    throw Refusal(Refusal::Cause::broken, "has no GPU work with a valid time. Record it again");
  // With --ts-normalize its times are on the wall clock already. A trimmed file may no longer say so.
  if (capture.base_ns > importing::max_span_ns &&
      capture.processes.begin()->second.span.start > capture.base_ns / 2)
    capture.base_ns = 0;
  for (const auto& [id, process] : capture.processes) {
    if (!is_plausible(process.span.end) || !is_plausible(capture.base_ns + process.span.start) ||
        !is_plausible(capture.base_ns + process.span.end))
      throw Refusal(Refusal::Cause::broken, "is damaged: its times lie after 2042. Export it again");
  }
  read_target(database, capture);
  if (capture.is_ours) read_own_ranks(database, capture);
  return capture;
}

}  // namespace gpu_profile::nsys
