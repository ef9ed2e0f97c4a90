#include "core/export/sqlite/rank_facts.hpp"

#include "core/base/text.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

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
  add_fields_under(facts, fact::version_prefix, process.versions);
  add_fields_under(facts, fact::variable_prefix, process.variables);
  add_fields_under(facts, fact::problem_prefix, process.problems);
  return facts;
}

}  // namespace gpu_profile::exporting
