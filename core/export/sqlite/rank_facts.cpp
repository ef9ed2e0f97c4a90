#include "core/export/sqlite/rank_facts.hpp"

#include <sys/wait.h>

#include "core/base/text.hpp"
#include "core/export/sink.hpp"
#include "core/session/endings.hpp"

namespace gpu_profile::exporting {
namespace {

ProcessEnd end_of(const ProcessInfo& process) {
  using enum Ending::How;
  const Ending& ending = process.ending;
  std::optional<int> status;
  if (ending.number)
    status = ending.how == exited ? W_EXITCODE(*ending.number, 0) : W_EXITCODE(0, *ending.number);
  return {.pid = process.pid,
          .at = ending.at,
          .status = status,
          .running = ending.how == running,
          .out_of_memory = ending.how == out_of_memory,
          .execs = ending.how == exec,
          .unwritable = ending.unwritable,
          .stopped_at = ending.stopped_at};
}

// What its recording lacks. An import would otherwise pass for whole.
Fields shortfall_facts(const ProcessInfo& process, Interval window) {
  // A loss is noticed when the collector next writes.
  const Interval noticed{window.start, window.end + 1s};
  Fields facts{{rank_fact::damaged, process.damaged ? "1" : ""}};
  uint64_t dropped = 0;
  for (const auto& [time, count] : process.losses) dropped += noticed.holds(time) ? count : 0;
  if (dropped > 0) facts[rank_fact::dropped] = std::to_string(dropped);
  if (!process.ended) {
    facts[rank_fact::whole_until] = to_field(process.whole_until);
    facts[rank_fact::ending] = encode_fields(to_fields(end_of(process)));
  }
  if (const Untimed& untimed = process.untimed; untimed.count > 0) {
    Fields about{{"count", std::to_string(untimed.count)}, {"first", untimed.first}};
    if (untimed.communicates) about["communicates"] = "1";
    if (untimed.is_blocked) about["blocked"] = "1";
    facts[rank_fact::untimed] = encode_fields(about);
    facts[rank_fact::untimed_since] = to_field(untimed.since);
  }
  return facts;
}

}  // namespace

Fields facts_of_rank(const ExportedRank& rank, Interval window) {
  namespace fact = recording::fact;
  const ProcessInfo& process = rank.process;
  Fields words;
  for (const std::string& word : process.command) words.emplace(std::to_string(words.size()), word);
  Fields facts{{fact::program, process.program},
               {fact::mpi, process.mpi},
               {fact::reduced, process.reduced ? "1" : ""},
               {fact::imported, process.imported ? "1" : ""},
               {fact::cpus, format_ranges(process.cpus)},
               {fact::mean_input, process.mean_input > 0 ? std::to_string(process.mean_input) : ""},
               {rank_fact::command, encode_fields(words)},
               {rank_fact::window_start, to_field(window.start)},
               {rank_fact::window_end, to_field(window.end)},
               {rank_fact::alive_start, to_field(process.alive.start)},
               {rank_fact::alive_end, to_field(process.alive.end)}};
  facts.merge(shortfall_facts(process, window));
  add_fields_under(facts, fact::version_prefix, process.versions);
  add_fields_under(facts, fact::variable_prefix, process.variables);
  add_fields_under(facts, fact::problem_prefix, process.problems);
  return facts;
}

}  // namespace gpu_profile::exporting
