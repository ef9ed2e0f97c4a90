// Describes a running job's recordings again and again, and reads only what has been added to them.
#pragma once

#include "core/load/recordings.hpp"

namespace gpu_profile {

// Its size does not grow with the job's length, because it forgets the windows that have been reported, and
// thins out old measurements of the clocks. For one thread.
class DescriptionCache {
 public:
  // As open_recordings. Files that are not among the `paths` are forgotten.
  Recordings open(const std::vector<std::string>& paths, const NodeNotes& notes);

  // Forgets what only earlier windows need. `opened` is the latest result of `open`.
  void forget_before(const Window& window, const Recordings& opened);

  // With nothing forgotten, but without reading again the events that have been checked for damage.
  [[nodiscard]] Recordings open_in_full(const std::vector<std::string>& paths, const NodeNotes& notes) const;

 private:
  struct File {
    RecordingDescription description;
    recording::Reader::Place last_chunk;
    uint64_t checksum = 0;  // of that chunk's header
  };

  RecordingDescription describe(const std::string& path);

  std::map<std::string, File> files_;
};

}  // namespace gpu_profile
