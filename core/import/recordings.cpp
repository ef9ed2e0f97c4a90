#include "core/import/recordings.hpp"

#include <fmt/core.h>

#include <system_error>
#include <thread>

#include "core/base/text.hpp"
#include "core/model/wording.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"
#include "core/recording/writer.hpp"

namespace gpu_profile::importing {
namespace {

namespace fact = recording::fact;

const std::string unreadable_fact = std::string(fact::problem_prefix) + "unreadable-recording";

}  // namespace

recording::Anchor anchor_at(int64_t wall_ns, int64_t job_start_ns) {
  const int64_t elapsed = wall_ns - job_start_ns + 1;
  return {static_cast<recording::Ticks>(elapsed), elapsed, wall_ns};
}

Fields common_facts(const Session& session, const char* role, const std::string& host) {
  Fields facts{{fact::role, role}, {fact::host, host}, {fact::writer_version, PACKAGE_VERSION}};
  add_fields_under(facts, fact::session_prefix, to_fields(session));
  return facts;
}

void add_facts(recording::Batch& batch, recording::Ticks time, const Fields& facts) {
  for (const auto& [name, value] : facts)
    batch.add(recording::Fact{time, name, value.substr(0, recording::max_name_size)});
}

void set_rank_facts(Fields& facts, int pid, int rank, int world_size) {
  facts[fact::pid] = std::to_string(pid);
  facts[fact::tracing_began] = "";
  add_fields_under(facts, fact::variable_prefix,
                   {{"RANK", std::to_string(rank)}, {"WORLD_SIZE", std::to_string(world_size)}});
}

void set_shifted_clock_fact(Fields& facts, Time largest_shift) {
  facts[std::string(fact::problem_prefix) + "clocks-shifted"] =
      "The wall clock was up to " + format_time(largest_shift) +
      " from that of the first rank, so the traces were moved in time to where their collectives end "
      "together.";
}

void set_untimed_fact(Fields& facts, const std::vector<std::string>& counts) {
  if (!counts.empty())
    facts[unreadable_fact] = "Events with no valid time are left out: " + join_first(counts, ", ") + ".";
}

std::string join_first(std::vector<std::string> parts, std::string_view separator) {
  constexpr size_t most_parts = 20;
  if (const size_t count = parts.size(); count > most_parts) {
    parts.resize(most_parts);
    parts.push_back(fmt::format("({} more)", count - most_parts));
  }
  return join(parts, separator);
}

// Ranks in containers can share a host and a pid; then only the millisecond tells their names apart.
Descriptor create_rank_file(const Session& session, const std::string& host, int pid) {
  while (true) {
    try {
      return recording::create_process_recording(session.folder, host, pid);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::file_exists) throw;
      std::this_thread::sleep_for(1ms);
    }
  }
}

void write_loss_recording(const Session& session, const std::vector<std::string>& losses) {
  const std::string host = "import";
  Fields facts = common_facts(session, fact::role_supervisor, host);
  facts[unreadable_fact] = "Left out: " + join_first(losses, ". ") + ".";
  facts[fact::ended] = "";
  const recording::Anchor launch = anchor_at(session.launched_wall.count(), session.launched_wall.count());
  recording::Batch batch;
  add_facts(batch, launch.ticks, facts);
  recording::Writer(recording::create_agent_recording(session.folder, host))
      .write(batch, launch, launch.ticks);
}

}  // namespace gpu_profile::importing
