#include "core/profile/node_journal.hpp"

#include "core/os/self.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {

namespace fact = recording::fact;

NodeJournal::NodeJournal(const Session& session, const char* role) : folder_(session.folder) {
  try {
    folder_ = recording::claim_folder(session.folder, session.token);
    writer_.emplace(recording::create_agent_recording(folder_, host_name()));
  } catch (const std::exception&) {
    return;
  }
  Fields facts{{fact::role, role}, {fact::host, host_name()}, {fact::writer_version, PACKAGE_VERSION}};
  add_fields_under(facts, fact::session_prefix, to_fields(session));
  write_facts(facts);
}

void NodeJournal::write_facts(const Fields& facts) {
  const auto now = static_cast<recording::Ticks>(monotonic_now().count());
  for (const auto& [name, value] : facts) batch_.add(recording::Fact{now, name, value});
  flush();
}

void NodeJournal::flush() {
  const int64_t now = monotonic_now().count();
  const auto ticks = static_cast<recording::Ticks>(now);
  try {
    if (writer_) writer_->write(batch_, {ticks, now, wall_now().count()}, ticks);
  } catch (const std::exception&) {
    writer_.reset();
  }
  batch_.clear();
}

}  // namespace gpu_profile
