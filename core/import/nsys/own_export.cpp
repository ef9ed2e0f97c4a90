#include "core/import/nsys/own_export.hpp"

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/export/sqlite/rank_facts.hpp"
#include "core/import/names.hpp"
#include "core/import/nsys/target.hpp"
#include "core/import/recordings.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/recording/operator_records.hpp"
#include "core/session/endings.hpp"

namespace gpu_profile::nsys {
namespace {

namespace fact = recording::fact;
namespace rank_fact = exporting::rank_fact;

// A real rank has a few dozen facts and communicators.
constexpr size_t most_own_rows = 8192;

// Nothing unless it lies near enough to the process's events to be of the same job.
std::optional<Span> span_in_facts(const CapturedProcess& process, const char* start, const char* end) {
  const auto first = time_field(process.exported, start), last = time_field(process.exported, end);
  const Span near{process.span.start - importing::max_span_ns, process.span.end + importing::max_span_ns};
  if (!first || !last || *first > *last || !near.holds({first->count(), last->count()})) return std::nullopt;
  return Span{first->count(), last->count()};
}

void add_rank_fact(const std::string& name, std::string_view value, CapturedProcess& process) {
  if (process.facts.size() + process.exported.size() > most_own_rows) return;
  const auto is_it = [&](const char* other) { return name == other; };
  const bool is_recorded =
      name.starts_with(fact::version_prefix) || name.starts_with(fact::variable_prefix) ||
      name.starts_with(fact::problem_prefix) || std::ranges::any_of(rank_fact::of_process, is_it);
  (is_recorded ? process.facts : process.exported)[name] = value.substr(0, recording::max_name_size);
}

void read_shortfall(CapturedProcess& process) {
  const Fields& told = process.exported;
  const auto time = [&](const char* name) {
    return std::clamp(time_field(told, name).value_or(Time(0)).count(), process.span.start, process.span.end);
  };
  process.shortfall = {
      told.contains(rank_fact::whole_until) ? std::optional(time(rank_fact::whole_until)) : std::nullopt,
      field(told, rank_fact::untimed), time(rank_fact::untimed_since),
      parse_number<uint32_t>(field(told, rank_fact::dropped)).value_or(0), time(rank_fact::window_start)};
  if (told.contains(rank_fact::damaged)) {
    process.facts[std::string(fact::problem_prefix) + "recording-damaged"] =
        "Part of the recording that was exported was damaged, and is missing.";
  }
}

// How the host's processes ended, where they could not say so themselves.
Fields ending_facts(const std::vector<CapturedProcess*>& processes, Time launch) {
  Fields facts;
  for (CapturedProcess* process : processes) {
    if (!process->exported.contains(rank_fact::ending)) continue;
    ProcessEnd end = to_process_end(decode_fields(field(process->exported, rank_fact::ending)));
    for (std::optional<Time>* time : {&end.at, &end.stopped_at}) {
      if (*time) *time = launch + std::clamp(**time, Time(0), Time(importing::max_span_ns));
    }
    const std::string& id = process->facts[fact::process_id] = std::to_string(process->rank);
    facts[fact::process_end_prefix + id] = encode_fields(to_fields(end));
  }
  return facts;
}

// An option that is not valid would keep the profile from being read.
void restore_options(const Fields& about, Session& session) {
  for (const char* name : rank_fact::kept_options) {
    const std::string value = field(about, rank_fact::option_prefix + std::string(name));
    if (value.empty() || session.options.contains(name)) continue;
    try {
      give_option(session.options, *find_option(name), value, name);
    } catch (const std::invalid_argument& error) {
      tell_user(std::string("an option of the exported job is left out: ") + error.what());
    }
  }
}

// All times are on one clock already. Two samples say so, and how well that had been measured.
void write_agent(const Session& session, const CapturedJob& job,
                 const std::vector<CapturedProcess*>& processes, Span window) {
  const CapturedProcess& process = *processes[0];
  const Time launch(importing::anchor_at(session.launched_wall.count(), job.span.start).monotonic_ns);
  const recording::Anchor first = importing::anchor_at(job.span.start, job.span.start),
                          last = importing::anchor_at(job.span.end, job.span.start);
  Fields facts = importing::common_facts(session, fact::role_agent, process.host);
  facts[fact::ended] = "";
  facts.merge(ending_facts(processes, launch));
  recording::Batch batch;
  if (const auto error = time_field(process.exported, rank_fact::clock_error)) {
    facts[fact::node_index] = field(process.exported, rank_fact::node);
    facts[fact::origin] = to_field(launch);
    for (const recording::Anchor& at : {first, last})
      batch.add(recording::ClockSample{at.monotonic_ns, 0, std::clamp<Time>(*error, 0s, 1h).count()});
  }
  batch.add(recording::Window{1, window.start, window.end});
  importing::add_facts(batch, first.ticks, facts);
  recording::Writer writer(recording::create_agent_recording(session.folder, process.host));
  writer.write(batch, first, first.ticks);
  writer.write(batch, last, last.ticks);
}

void take_slice(const Rows& row, ProcessWriter& writer) {
  const Span span = span_in(row);
  if (!writer.holds(span)) return;
  const std::string_view category = row.text(4), name = row.text(5);
  const recording::Ticks start = writer.ticks(span.start), length = ProcessWriter::length(span);
  if (category == "framework") {
    writer.add_range(row.number(8) != 0 ? recording::async_torch_domain : recording::torch_domain, name,
                     thread_in(row), span);
  } else if (category == "library") {
    writer.add(recording::LibraryCall{start, length, thread_in(row), writer.id_of(name)});
  } else if (category == "operator") {
    writer.add(recording::Operator{start, length, thread_in(row), writer.id_of(name),
                                   writer.id_of(row.text(6)), 0,
                                   row.number(7) != 0 ? recording::operator_mark::backward : uint8_t{0}});
  }
}

void take_nccl_call(const Rows& row, ProcessWriter& writer) {
  const int64_t time = row.number(1);
  if (!writer.holds({time, time})) return;
  const auto optional = [&](int column) {
    return row.has(column) ? static_cast<int32_t>(row.number(column)) : -1;
  };
  const recording::NcclCall call{writer.ticks(time),
                                 thread_in(row),
                                 writer.id_of(row.text(4)),
                                 row.wide(5),
                                 row.has(6) ? row.wide(6) : recording::unnumbered,
                                 row.wide(7),
                                 optional(8),
                                 optional(9),
                                 static_cast<uint32_t>(optional(10)) + 1};
  row.has(11) ? writer.add(recording::ReplayedCall{call, row.small(11), row.small(2)}) : writer.add(call);
}

void take_mpi_collective(const Rows& row, ProcessWriter& writer) {
  if (const int64_t time = row.number(1); writer.holds({time, time}))
    writer.add(
        recording::NcclCall{writer.ticks(time), thread_in(row), writer.id_of(row.text(4)), row.wide(5)});
}

// A message may have been posted or counted from long before the window.
void take_mpi_message(const Rows& row, ProcessWriter& writer) {
  const int64_t time = row.number(1);
  if (!writer.holds({time, time})) return;
  const auto earlier = [&](int column) {
    return std::clamp(row.number(column), writer.process.span.start, time);
  };
  writer.add(recording::MpiMessage{writer.ticks(time), ProcessWriter::length({earlier(4), time}),
                                   writer.ticks(earlier(5)), row.wide(6), row.wide(7), row.wide(8),
                                   row.wide(9), row.small(10),
                                   static_cast<recording::MessageRole>(std::min(
                                       row.wide(11), static_cast<uint64_t>(recording::MessageRole::unknown))),
                                   static_cast<uint8_t>(row.number(12) != 0)});
}

// Each wait gets an event of its own.
void take_own_wait(const Rows& row, ProcessWriter& writer) {
  if (!writer.holds({row.number(4), row.number(1)})) return;
  writer.add(recording::EventMark{0, row.small(6), row.wide(7), writer.ticks(row.number(4))});
  writer.add(recording::EventWait{writer.ticks(row.number(1)), row.small(5), row.wide(7)});
}

}  // namespace

void read_own_ranks(Database& database, Capture& capture) {
  const int64_t world_size = number_field(capture.about, rank_fact::world_size).value_or(0);
  std::map<int64_t, CapturedProcess*> by_rank;
  for (Rows row = database.query(
           "RANKS", "SELECT " + capture.process_in("globalPid") + ", [rank], [host], [pid] FROM []");
       row.next();) {
    const auto found = capture.processes.find(row.small(0));
    if (found == capture.processes.end() || found->second.launcher_rank) continue;
    CapturedProcess& process = *(by_rank[row.number(1)] = &found->second);
    process.launcher_rank = told_rank(row.number(1), world_size);
    process.host = importing::usable_host_name(std::string(row.text(2)));
    process.pid = static_cast<int>(row.small(3) & id_mask);
  }
  for (Rows row = database.query("RANK_FACTS", "SELECT [rank], [name], [value] FROM []"); row.next();) {
    if (const auto own = by_rank.find(row.number(0)); own != by_rank.end())
      add_rank_fact(std::string(row.text(1).substr(0, importing::longest_short_name)), row.text(2),
                    *own->second);
  }
  for (Rows row = database.query("NCCL_MEMBERS",
                                 "SELECT [rank], [communicator], [size], ifnull([member], -1), "
                                 "ifnull([cuDevice], -1) FROM []");
       row.next();) {
    const auto own = by_rank.find(row.number(0));
    if (own == by_rank.end() || own->second->communicators.size() > most_own_rows) continue;
    const auto small = [&](int column) { return static_cast<int32_t>(row.number(column)); };
    own->second->communicators.push_back(
        {0, "ncclCommInitRank", row.wide(1), 0, small(2), small(3), small(4)});
  }
  for (auto& [id, process] : capture.processes) {
    std::string& command = process.facts[fact::command];
    // The export has each word as a field of its own, under its place.
    const Fields words = decode_fields(field(process.exported, rank_fact::command));
    for (size_t place = 0; words.contains(std::to_string(place)); ++place)
      command +=
          (place == 0 ? "" : std::string(1, fact::command_separator)) + words.at(std::to_string(place));
    if (const auto alive = span_in_facts(process, rank_fact::alive_start, rank_fact::alive_end))
      process.span.widen(*alive);
    read_shortfall(process);
  }
}

void restore_own_job(CapturedJob& job, Session& session) {
  const Capture& first = job.captures[0];
  const auto is_of_it = [&](const Capture& other) { return other.is_ours && other.base_ns == first.base_ns; };
  if (!std::ranges::all_of(job.captures, is_of_it) ||
      std::abs(first.base_ns - job.span.start) > importing::max_span_ns)
    return;
  session.launched_wall = Time(first.base_ns);
  job.span.widen({first.base_ns, first.base_ns});
  restore_options(first.about, session);
  Span window;
  std::map<std::string, std::vector<CapturedProcess*>> hosts;
  for (Capture& capture : job.captures) {
    for (auto& [id, process] : capture.processes) {
      window.widen(
          span_in_facts(process, rank_fact::window_start, rank_fact::window_end).value_or(process.span));
      hosts[process.host].push_back(&process);
    }
  }
  job.span.widen({first.base_ns + window.start, first.base_ns + window.end});
  // A window of a job that is traced from its launch would be taken back to there.
  if (window.start > 0) session.options["start"] = "manual";
  for (const auto& [host, processes] : hosts) write_agent(session, job, processes, window);
}

void add_own_feeds(Feeds& feeds) {
  feeds.add_of_threads("MPI_CALLS", "[name], [communicator]", take_mpi_collective);
  feeds.add_of_process("MPI_MESSAGES",
                       "[posted], [countedSince], [communicator], [channel], [sequence], [bytes], [ranks], "
                       "[role], [completes]",
                       take_mpi_message);
  feeds.add_of_process("STREAM_WAITS", "[marked], [streamId], [awaitedStreamId], rowid", take_own_wait);
  const auto argument = [](const char* name) {
    return std::string("CASE WHEN json_valid([arguments]) THEN json_extract([arguments], '$.") + name +
           "') END";
  };
  feeds.add_of_threads(
      "SLICES",
      "[category], [name], " + argument("inputs") + ", " + argument("backward") + ", " + argument("async"),
      take_slice);
  feeds.all.push_back(
      {feeds.database.query("NCCL_CALLS", "SELECT " + feeds.capture.process_in("globalTid") +
                                              ", [start] + 0, [graphNodeId], [globalTid], [name], "
                                              "[communicator], [sequence], [bytes], [peer], [root], "
                                              "[cuDevice], [capture] FROM [] ORDER BY 1, 2, 3, rowid"),
       take_nccl_call});
}

}  // namespace gpu_profile::nsys
