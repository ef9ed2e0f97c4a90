#include "core/load/recordings.hpp"

#include <filesystem>

#include "core/base/parallel.hpp"
#include "core/base/self.hpp"
#include "core/load/communicator_rows.hpp"
#include "core/load/memory_rows.hpp"
#include "core/load/native_names.hpp"
#include "core/load/process_endings.hpp"
#include "core/recording/counters.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

// Only a damaged file tells of a process that lived longer.
constexpr Time longest_life = 24h * 1000;

// A damaged file may hold any number, and sums of these must not overflow.
Time bounded(auto nanoseconds) {
  return std::clamp(Time(nanoseconds), -never / 2, never / 2);
}

std::string file_name(const RecordingDescription& description) {
  return description.paths[0].substr(description.paths[0].rfind('/') + 1);
}

// By its name, which the agent gave it: a container may have a host name of its own.
std::string host_of(const RecordingDescription& description) {
  const std::string host = recording::host_in_name(description.paths[0]);
  return host.empty() ? field(description.facts, fact::host) : host;
}

bool is_process(const RecordingDescription& description) {
  const std::string role = field(description.facts, fact::role);
  return role.empty() ? description.paths[0].find(".agent.") == std::string::npos
                      : role == fact::role_process;
}

GpuLimits limits_of(const RecordingDescription& description, uint32_t ordinal) {
  namespace limit = recording::gpu_limit;
  const Fields limits =
      decode_fields(field(description.facts, fact::gpu_limits_prefix + std::to_string(ordinal)));
  const auto get = [&](const char* name) { return parse_number<uint32_t>(field(limits, name)).value_or(0); };
  return {get(limit::max_sm_clock_mhz),    get(limit::pcie_generation), get(limit::pcie_width),
          get(limit::max_pcie_generation), get(limit::max_pcie_width),  get(limit::nvlinks),
          get(limit::nvlink_mb_per_s)};
}

std::vector<GpuInfo> gpus_of(const RecordingDescription& description) {
  std::map<uint32_t, GpuInfo> latest;
  for (const recording::Device& device : description.rows.rows<recording::Device>()) {
    latest[device.ordinal] = {device.ordinal,
                              device.use,
                              device.uuid,
                              device.pci,
                              device.name,
                              parse_ranges(device.near_cpus).value_or(std::vector<int>()),
                              limits_of(description, device.ordinal)};
  }
  std::vector<GpuInfo> gpus;
  for (auto& [ordinal, gpu] : latest) gpus.push_back(std::move(gpu));
  return gpus;
}

std::optional<Membership> largest_communicator(const RecordingDescription& description) {
  std::optional<Membership> largest;
  bool has_several_ranks = false;
  for (const recording::Communicator& made : description.rows.rows<recording::Communicator>()) {
    if (!made.call.starts_with("ncclCommInitRank") || made.rank < 0 || made.rank >= made.size ||
        made.size > largest_real_communicator)
      continue;
    if (made.size > (largest ? largest->size : 0)) {
      largest = {made.id, made.size, made.rank};
      has_several_ranks = false;
    } else if (made.id == largest->communicator && made.rank != largest->rank) {
      has_several_ranks = true;
    }
  }
  // A process that drives several GPUs has several of NCCL's ranks, and is one of ours.
  return has_several_ranks ? std::nullopt : largest;
}

void add_history(std::vector<recording::Fact> history, const CommonClock& clock, ProcessInfo& process) {
  std::stable_sort(history.begin(), history.end(),
                   [](const auto& a, const auto& b) { return a.time < b.time; });
  for (const auto& [ticks, name, value] : history) {
    const bool is_tracing = !process.traced.empty() && process.traced.back().end == never;
    if (name == fact::tracing_began && !is_tracing) process.traced.push_back({clock(ticks), never});
    if (name == fact::tracing_ended && is_tracing) process.traced.back().end = clock(ticks);
    const uint32_t window = parse_number<uint32_t>(value).value_or(1);
    if (name == fact::full) process.full_at.emplace(window, clock(ticks));
    if (name == fact::start_raised) process.trigger.starts.emplace(window, clock(ticks));
    if (name == fact::stop_raised) process.trigger.stops.emplace(window, clock(ticks));
  }
}

// The time of the latest fact of that name, unless that has been taken back.
std::optional<Time> holds_since(const RecordingDescription& description, const char* name,
                                const CommonClock& clock) {
  const auto latest = std::find_if(description.history.rbegin(), description.history.rend(),
                                   [&](const recording::Fact& row) { return row.name == name; });
  return latest == description.history.rend() || latest->value.empty() ? std::nullopt
                                                                       : std::optional(clock(latest->time));
}

Untimed untimed_of(const RecordingDescription& description, const CommonClock& clock) {
  const Fields about = decode_fields(field(description.facts, fact::untimed));
  return {parse_number<uint32_t>(field(about, "count")).value_or(0),
          holds_since(description, fact::untimed, clock).value_or(Time(0)), demangle(field(about, "first")),
          about.contains("communicates"), about.contains("blocked")};
}

ProcessInfo process_of(const RecordingDescription& description, const CommonClock& clock) {
  const Fields& facts = description.facts;
  ProcessInfo process;
  process.file = file_name(description);
  process.host = host_of(description);
  const std::string after_host = process.file.substr(process.file.rfind('@') + 1);
  process.pid = parse_number<int>(field(facts, fact::pid))
                    .value_or(parse_number<int>(after_host.substr(0, after_host.find('.'))).value_or(0));
  process.parent_pid = parse_number<int>(field(facts, fact::parent_pid)).value_or(0);
  process.program = field(facts, fact::program);
  process.command = split(field(facts, fact::command), fact::command_separator);
  process.versions = fields_under(facts, fact::version_prefix);
  process.versions["cupti"] = field(facts, fact::cupti_version);
  process.versions["gpu_profile"] = field(facts, fact::writer_version);
  process.variables = fields_under(facts, fact::variable_prefix);
  if (const Fields note = fields_under(facts, fact::placement_prefix); !note.empty())
    process.placement = to_placement_note(note);
  if (process.placement)
    process.variables.insert(
        {{"SLURM_PROCID", process.placement->task}, {"SLURM_STEP_NUM_TASKS", process.placement->tasks}});
  process.mpi = field(facts, fact::mpi);
  process.trigger.matches = parse_number<uint64_t>(field(facts, fact::trigger_matches)).value_or(0);
  process.trigger.names_seen = field(facts, fact::trigger_names);
  process.trigger.stopped_before_start = facts.contains(fact::stop_without_start);
  process.reduced = !field(facts, fact::reduced).empty();
  process.cpus = parse_ranges(field(facts, fact::cpus)).value_or(std::vector<int>());
  process.gpus = gpus_of(description);
  process.largest_communicator = largest_communicator(description);
  process.communicators = communicators_in(description.rows.rows<recording::Communicator>());
  process.shares_cupti = facts.contains(fact::cupti_shared);
  process.perf_refusal = field(facts, fact::perf_refusal);
  process.memory_limit = field(facts, fact::memory_limit);
  process.imported = facts.contains(fact::imported);
  process.mean_input = parse_number<uint64_t>(field(facts, fact::mean_input)).value_or(0);
  process.alive = {clock(description.first.ticks), clock(description.last.ticks)};
  process.last_event = description.last_event == 0 ? -never : clock(description.last_event);
  if (description.lacks_start) process.kept_from = process.alive.start;
  add_history(description.history, clock, process);
  process.whole_until = clock(std::max(description.whole_until, description.first.ticks));
  process.ended = facts.contains(fact::ended) || !field(facts, fact::exec).empty();
  process.untimed = untimed_of(description, clock);
  for (const recording::Loss& loss : description.rows.rows<recording::Loss>()) {
    if (loss.cause == recording::LossCause::before_cuda) {
      process.dropped_before_cuda += loss.count;
    } else if (loss.cause == recording::LossCause::framework) {
      process.dropped_of_framework += loss.count;
    } else if (loss.cause == recording::LossCause::operators) {
      process.dropped_operators += loss.count;
    } else if (loss.cause != recording::LossCause::allocations) {  // the collector has a problem for those
      process.losses.emplace_back(clock(loss.time), loss.count);
    }
  }
  process.damaged = (process.ended && description.damage.cut) || description.damage.lost_chunks > 0 ||
                    description.damage.skipped_bytes > 0 ||
                    std::max(process.alive.end, process.last_event) > process.alive.start + longest_life;
  process.last_event = holds_since(description, fact::paused, clock).value_or(process.last_event);
  process.problems = fields_under(facts, fact::problem_prefix);
  process.counter_problems = fields_under(facts, fact::counter_problem_prefix);
  add_refusals(description.rows.rows<recording::FailedAllocation>(), clock, process);
  return process;
}

// Empty unless the agent measured its clock, and learned when the job was launched.
std::vector<ClockOffset> offsets_of(const RecordingDescription& agent) {
  std::vector<ClockOffset> offsets;
  if (const auto origin = number_field(agent.facts, fact::origin)) {
    for (const recording::ClockSample& sample : agent.rows.rows<recording::ClockSample>()) {
      offsets.push_back({bounded(sample.monotonic_ns), bounded(bounded(sample.offset_ns) + bounded(*origin)),
                         bounded(sample.error_ns)});
    }
  }
  return offsets;
}

void add_host(const std::string& name, const std::vector<const RecordingDescription*>& descriptions,
              const Fields& host_facts, bool job_is_over, Recordings& recordings) {
  Inventory& inventory = recordings.inventory;
  HostInfo host;
  host.name = name;
  std::vector<ClockOffset> offsets;
  const RecordingDescription* agent = nullptr;
  Interval recorded{never, -never};  // on the host's clock
  for (const RecordingDescription* description : descriptions) {
    for (const recording::Window& window : description->rows.rows<recording::Window>()) {
      const auto instant = [](int64_t time) { return time >= never.count() ? never : bounded(time); };
      inventory.add_window({window.index, {instant(window.start_ns), instant(window.stop_ns)}, window.cause});
    }
    if (is_process(*description)) {
      recorded = {std::min(recorded.start, bounded(description->first.monotonic_ns)),
                  std::max(recorded.end, bounded(description->last.monotonic_ns))};
      continue;
    }
    adopt_container_names(description->facts);
    const bool is_agent = field(description->facts, fact::role) == fact::role_agent;
    for (const auto& [kind, text] : fields_under(description->facts, fact::problem_prefix)) {
      inventory.problems.push_back(
          {kind, is_agent ? std::vector{name} : std::vector<std::string>(), {}, text});
    }
    if (description->damage.any()) {
      inventory.problems.push_back(
          {"recording-damaged",
           {name},
           {},
           "Part of the agent's recording is cut off or damaged, so clocks and windows "
           "may be less exact. If the file was copied, copy it again."});
    }
    if (is_agent && offsets.empty()) {
      agent = description;
      offsets = offsets_of(*agent);
    }
  }
  if (agent == nullptr && recorded.start == never) return;

  const bool measured = !offsets.empty();
  if (!measured) {
    const recording::Anchor& anchor = descriptions[0]->first;
    const Time since_launch =
        bounded(anchor.wall_ns) - bounded(number_field(inventory.session, "launched").value_or(0));
    offsets.push_back({Time(0), bounded(bounded(anchor.monotonic_ns) - bounded(since_launch)), Time(0)});
  }
  const auto map = std::make_shared<const ClockMap>(std::move(offsets));
  host.ahead = map->best().offset;
  if (agent != nullptr) {
    if (measured) host.index = parse_number<int>(field(agent->facts, fact::node_index));
    if (measured) host.error = host.index == 0 ? Time(0) : map->error_over(recorded);
    host.last_seen = CommonClock{agent->ticks, map}(agent->last.ticks);
    host.collectors = parse_number<int>(field(agent->facts, fact::collectors));
  }
  inventory.hosts.push_back(std::move(host));
  if (host_facts.contains(fact::job_end)) {
    JobEnd end = to_job_end(decode_fields(field(host_facts, fact::job_end)));
    end.at = CommonClock{{}, map}.from_monotonic(std::clamp(end.at, Time(0), never / 4));
    inventory.add_job_end(end);
  }

  for (const RecordingDescription* description : descriptions) {
    if (!is_process(*description)) continue;
    ProcessRecording source{description->paths,
                            description->entry_points,
                            {description->ticks, map},
                            fields_under(description->facts, fact::thread_prefix)};
    inventory.processes.push_back(process_of(*description, source.clock));
    inventory.processes.back().ending = ending_of(*description, host_facts, source.clock, job_is_over);
    recordings.sources.emplace(file_name(*description), std::move(source));
  }
}

void add_hosts(std::map<std::string, std::vector<const RecordingDescription*>> by_host,
               const NodeNotes& notes, Recordings& recordings) {
  std::vector<Problem>& problems = recordings.inventory.problems;
  // So far, only recordings that cannot be read.
  const bool all_are_read = problems.empty();
  if (!notes.facts.empty()) by_host.try_emplace(host_name());
  bool job_is_over = false;
  for (const auto& [host, own] : by_host) {
    for (const RecordingDescription* one : own)
      job_is_over |= !is_process(*one) && one->facts.contains(fact::ended);
  }
  for (const auto& [host, own] : by_host) {
    Fields host_facts = host == host_name() ? notes.facts : Fields();
    std::vector<const RecordingDescription*> processes;
    for (const RecordingDescription* one : own) {
      if (is_process(*one)) processes.push_back(one);
      if (!is_process(*one)) host_facts.insert(one->facts.begin(), one->facts.end());
    }
    recordings.inventory.task_was_killed |= was_a_task_killed(host_facts);
    add_host(host, own, host_facts, job_is_over, recordings);
    const auto removed = all_are_read ? removed_recordings(host, host_facts, processes) : std::nullopt;
    if (removed) problems.push_back(*removed);
  }
  problems.insert(problems.end(), notes.problems.begin(), notes.problems.end());
}

// A collector that has waited too long for a busy agent's file makes its own, and the agent's stays empty.
bool is_unused_spare(const std::vector<std::string>& paths, size_t index) {
  const std::string& path = paths[index];
  const std::string of_process = path.substr(0, path.find('.', path.rfind('@'))) + ".";
  const auto is_sibling = [&](const std::string& other) {
    return other != path && other.starts_with(of_process);
  };
  std::error_code unknown;
  return std::filesystem::file_size(path, unknown) == 0 &&
         std::any_of(paths.begin(), paths.end(), is_sibling);
}

}  // namespace

Recordings open_recordings(const std::vector<std::string>& paths, const NodeNotes& notes) {
  return open_recordings(paths, notes, [](const std::string& path) { return describe_recording(path); });
}

Recordings open_recordings(const std::vector<std::string>& paths, const NodeNotes& notes,
                           const std::function<RecordingDescription(const std::string&)>& describe) {
  std::vector<std::optional<RecordingDescription>> descriptions(paths.size());
  std::vector<std::string> failures(paths.size());
  for_each_in_parallel(paths.size(), [&](size_t index) {
    try {
      descriptions[index] = describe(paths[index]);
    } catch (const std::exception& error) {
      failures[index] = error.what();
    }
  });

  Recordings recordings;
  Fields& session = recordings.inventory.session;
  std::vector<RecordingDescription> readable;
  for (size_t index = 0; index < paths.size(); ++index) {
    if (std::optional<RecordingDescription>& description = descriptions[index]) {
      readable.push_back(std::move(*description));
    } else if (!is_unused_spare(paths, index)) {
      recordings.inventory.problems.push_back(
          {"unreadable-recording", {}, {}, "A recording is left out: " + failures[index] + "."});
    }
  }
  readable = join_series(std::move(readable));
  std::map<std::string, std::vector<const RecordingDescription*>> by_host;
  for (const RecordingDescription& description : readable) {
    const Fields own = fields_under(description.facts, fact::session_prefix);
    if (!session.empty() && own.contains("token") && field(own, "token") != field(session, "token")) {
      throw std::runtime_error(description.paths[0] + " belongs to another profile than " + paths[0] +
                               "; only the folders of one job step can be merged");
    }
    // An agent starts before the launch, so its first word on when that was may be too early.
    if (own.contains("token") && (session.empty() || is_process(description))) session = own;
    by_host[host_of(description)].push_back(&description);
  }
  add_hosts(std::move(by_host), notes, recordings);
  return recordings;
}

}  // namespace gpu_profile
