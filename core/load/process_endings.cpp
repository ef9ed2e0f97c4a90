#include "core/load/process_endings.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>

#include "core/model/wording.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

using How = Ending::How;

// A process that traces writes at least every 5 s, so one that has written within this time may still run.
constexpr Time recently = 10s;
// A shell exits with this plus the number of the signal that killed its child.
constexpr int shell_signal_base = 128;

// As its host knows it, which a container's process does not.
int pid_in_name(const RecordingDescription& process) {
  const std::string& path = process.paths[0];
  const std::string after_host = path.substr(path.rfind('@') + 1);
  return parse_number<int>(after_host.substr(0, after_host.find('.'))).value_or(0);
}

void take_status(Ending& ending, int status) {
  ending.how = WIFSIGNALED(status) ? How::killed : How::exited;
  ending.number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

// The process's own word, if it had time for one.
std::optional<Ending> told_ending(const RecordingDescription& process, Time last_write) {
  const std::string ended = field(process.facts, recording::fact::ended);
  Ending ending;
  ending.at = last_write;
  if (process.facts.contains(recording::fact::ended)) {
    ending.how = ended == recording::fact::ended_outlived ? How::running : How::exited;
    ending.number = parse_number<int>(ended);
  } else if (!field(process.facts, recording::fact::exec).empty()) {
    ending.how = How::exec;
  } else {
    return std::nullopt;
  }
  return ending;
}

}  // namespace

Ending ending_of(const RecordingDescription& process, const Fields& host_facts, const CommonClock& clock,
                 bool job_is_over) {
  namespace fact = recording::fact;
  const Time last_write = clock(process.last.ticks);
  const auto note = [&](const std::string& name) { return decode_fields(field(host_facts, name)); };
  const auto common = [&](std::optional<Time> local) {
    return local ? std::optional(clock.from_monotonic(std::clamp(*local, Time(0), never / 4))) : std::nullopt;
  };
  const ProcessEnd seen =
      to_process_end(note(fact::process_end_prefix + field(process.facts, fact::process_id)));
  const std::string task = field(process.facts, fact::placement_prefix + std::string("task"));
  const TaskEnd its_task = to_task_end(note(fact::task_end_prefix + (task.empty() ? fact::script : task)));
  const bool is_the_task = its_task.pid == pid_in_name(process);
  const std::optional<Ending> told = told_ending(process, last_write);
  Ending ending = told.value_or(Ending());
  if (its_task.status != 0 && !is_the_task) ending.task_status = its_task.status;
  if (told) return ending;

  ending.at = common(seen.at);
  ending.stopped_at = common(seen.stopped_at);
  ending.unwritable = seen.unwritable;
  if (seen.running) ending.how = How::running;
  // An agent that has had SIGTERM leaves early, and the process may write on after that.
  if (seen.running && ending.at < last_write) {
    ending.how = How::unknown;
    ending.at.reset();
  }
  if (seen.execs) ending.how = How::exec;
  if (seen.status) take_status(ending, *seen.status);
  if (ending.how == How::unknown && its_task.status != 0 && is_the_task) take_status(ending, its_task.status);
  if (seen.out_of_memory &&
      (ending.how == How::unknown || (ending.how == How::killed && ending.number == SIGKILL)))
    ending.how = How::out_of_memory;

  const bool may_run = !job_is_over && !ending.at && ending.how == How::unknown;
  if (may_run && (ending.stopped_at || Time(process.last.wall_ns) > wall_now() - recently))
    ending.how = How::running;
  return ending;
}

bool was_a_task_killed(const Fields& host_facts) {
  const Fields ends = fields_under(host_facts, recording::fact::task_end_prefix);
  return std::any_of(ends.begin(), ends.end(), [](const auto& end) {
    const int status = to_task_end(decode_fields(end.second)).status;
    return WIFSIGNALED(status) || WEXITSTATUS(status) > shell_signal_base;
  });
}

std::optional<Problem> removed_recordings(const std::string& host, const Fields& host_facts,
                                          const std::vector<const RecordingDescription*>& recorded) {
  Fields ends = fields_under(host_facts, recording::fact::process_end_prefix);
  for (const RecordingDescription* process : recorded) {
    // One with damaged facts may be any of them.
    if (!process->facts.contains(recording::fact::process_id)) return std::nullopt;
    ends.erase(field(process->facts, recording::fact::process_id));
  }
  if (ends.empty()) return std::nullopt;
  return Problem{
      "recording-removed",
      {host},
      {},
      fmt::format("What {} recorded has been removed from the folder 'recordings', or was not copied "
                  "with it. Leave that folder alone while the job runs.",
                  ends.size() == 1 ? "a process" : format_count(ends.size()) + " processes")};
}

}  // namespace gpu_profile
