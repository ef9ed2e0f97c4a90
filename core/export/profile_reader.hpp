// Reads a profile for an export. The whole job is analysed first, since a rank's waits depend on all others.
// Only the ranks that are wanted are then read again, with all their events.
#pragma once

#include "core/export/meetings.hpp"
#include "core/export/selection.hpp"

namespace gpu_profile::exporting {

// Analyses the window as `gpu-profile report` does, with the alerts and the other windows of that folder.
Summary analyse_profile(JobAnalyser& analyser, const std::string& folder, const std::optional<Window>& window,
                        const JobAnalyser::RankVisitor& visit);

// Whether that process is the attempt which stands for one of the wanted ranks.
bool is_exported(const RankIdentity& identity, const ExportedJob& job);

class ProfileReader {
 public:
  // `asked` is the stretch to export. With `relates_ranks` it fills in the job's marks and communicators.
  ProfileReader(JobAnalyser& analyser, const std::string& folder, const Window& window, Interval asked,
                ExportedJob& job, bool relates_ranks);

  [[nodiscard]] const Summary& summary() const { return summary_; }

  // Call it once. It visits the wanted ranks on several threads at once or, if `is_serial`, one after the
  // other.
  void for_each_rank(bool is_serial, const std::function<void(const Selection&)>& visit);

 private:
  void read_rank(Rank rank, const std::function<void(const Selection&)>& visit);

  JobAnalyser& analyser_;
  std::optional<Window> window_;
  Interval asked_;
  const ExportedJob& job_;
  std::map<Rank, Collectives> collectives_;
  std::optional<Meetings> meetings_;
  Summary summary_;
};

}  // namespace gpu_profile::exporting
