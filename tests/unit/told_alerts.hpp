// What the tests of alerts have in common.
#pragma once

#include "core/base/text.hpp"
#include "tests/jobs/watched_job.hpp"
#include "tests/unit/unit.hpp"

namespace told_alerts {

using namespace gpu_profile;
using namespace jobs;
using Step = WatchedJob::Step;

inline const Step usual{60ms, 40ms};

inline Settings patient_for(Time time) {
  Settings settings;
  settings.hang_after = time;
  return settings;
}

// "hang", "-hang" for its end, with blanks between.
inline std::string kinds_told(const WatchedJob& job) {
  std::vector<std::string> kinds;
  for (const auto& [alert, step] : job.told)
    kinds.push_back((alert.ended ? "-" : "") + std::string(name_of(alert.kind)));
  return join(kinds, " ");
}

inline void tell_steps_by(WatchedJob& job, StepSign sign) {
  for (WatchedJob::ModelledRank& rank : job.ranks) rank.pulse.vitals.sign = sign;
}

}  // namespace told_alerts
