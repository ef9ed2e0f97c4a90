// A set of recordings, placed on the job's common clock.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/load/clock_map.hpp"
#include "core/load/description.hpp"
#include "core/model/inventory.hpp"

namespace gpu_profile {

// From one recording's ticks to the common clock.
struct CommonClock {
  recording::TickConverter ticks;
  std::shared_ptr<const ClockMap> host;  // its offsets are from the common clock

  Time operator()(recording::Ticks at) const { return from_monotonic(ticks.monotonic(at)); }
  [[nodiscard]] Time from_monotonic(Time local) const { return local - host->offset_at(local); }
};

// The same for one thread, and faster where the instants are near each other.
class RunningClock {
 public:
  explicit RunningClock(const CommonClock& clock) : clock_(clock) {}

  [[gnu::always_inline]] Time operator()(recording::Ticks at) {
    if (!monotonic_.holds(at)) [[unlikely]]
      monotonic_ = clock_.ticks.line_at(at);
    const Time local = monotonic_.at(at);
    if (!offset_.holds(local.count())) [[unlikely]]
      offset_ = clock_.host->line_at(local);
    return local - offset_.at(local.count());
  }

 private:
  const CommonClock& clock_;
  recording::ClockLine<recording::Ticks> monotonic_;
  recording::ClockLine<int64_t> offset_;
};

struct ProcessRecording {
  std::vector<std::string> paths;
  std::vector<EntryPoint> entry_points;
  CommonClock clock;
  Fields thread_names;  // by id

  [[nodiscard]] std::string folder() const { return paths[0].substr(0, paths[0].rfind('/')); }
};

struct Recordings {
  Inventory inventory;
  std::map<std::string, ProcessRecording> sources;  // by ProcessInfo::file
};

// A host's recordings have to be opened together. One that cannot be read becomes a problem of the
// inventory. Throws if they are not all of one profile.
Recordings open_recordings(const std::vector<std::string>& paths, const NodeNotes& notes = {});
// `describe` stands in for describe_recording, and is called on several threads at once.
Recordings open_recordings(const std::vector<std::string>& paths, const NodeNotes& notes,
                           const std::function<RecordingDescription(const std::string&)>& describe);

}  // namespace gpu_profile
