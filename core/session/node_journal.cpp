#include "core/session/node_journal.hpp"

#include "core/base/self.hpp"
#include "core/recording/facts.hpp"
#include "core/recording/folder.hpp"

namespace gpu_profile {

namespace fact = recording::fact;

NodeJournal::NodeJournal(const Session& session, const char* role)
    : folder_(session.folder),
      series_([this] { return recording::create_agent_recording(folder_, host_name(), files_++); }) {
  // The clocks are measured every 10 s, and the kept stretch needs some from before it.
  constexpr Time clocks_margin = 1min;
  if (const auto keep = parse_settings(session.options).keep)
    series_.keep_only(*keep * 2 + clocks_margin, UINT64_MAX);
  try {
    folder_ = recording::claim_folder(session.folder, session.token);
    series_.open();
  } catch (const std::exception&) {
    return;
  }
  for (const recording::Fact& row : series_.facts(0)) batch_.add(row);
  Fields facts{{fact::role, role}, {fact::host, host_name()}, {fact::writer_version, PACKAGE_VERSION}};
  add_fields_under(facts, fact::session_prefix, to_fields(session));
  write_facts(facts);
}

void NodeJournal::write_facts(const Fields& facts) {
  const auto now = static_cast<recording::Ticks>(monotonic_now().count());
  for (const auto& [name, value] : facts) batch_.add(recording::Fact{now, name, value});
  flush();
}

void NodeJournal::flush(bool turns_over) {
  const int64_t now = monotonic_now().count();
  const auto ticks = static_cast<recording::Ticks>(now);
  try {
    const recording::Anchor anchor{ticks, now, wall_now().count()};
    series_.remember(batch_);
    if (turns_over && (series_.is_old() || series_.is_full())) series_.turn_over(encoder_, anchor, ticks);
    recording::Batch rows = batch_;
    if (!turns_over) series_.append(encoder_.encode(rows, anchor, ticks));
    if (!turns_over) batch_.clear();
  } catch (const std::exception&) {
    // The rows go with the next ones, by when a full disk may have room again.
  }
}

bool NodeJournal::was_removed() const {
  return series_.is_open() && recording::is_agent_recording_gone(folder_, host_name());
}

}  // namespace gpu_profile
