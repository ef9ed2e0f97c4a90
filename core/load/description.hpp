// What a recording says about itself, read without its events.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/fields.hpp"
#include "core/recording/reader.hpp"
#include "core/recording/tick_converter.hpp"

namespace gpu_profile {

// A chunk from which a recording can be read on.
struct EntryPoint {
  recording::Ticks written = 0;
  recording::Ticks last_event_before = 0;  // in the earlier chunks
  size_t file = 0;
  uint64_t offset = 0, sequence = 0;
};

struct RecordingDescription {
  std::vector<std::string> paths;        // several, oldest first, where only the latest stretch was kept
  Fields facts;                          // the latest of each name
  std::vector<recording::Fact> history;  // of the facts whose times count
  recording::Batch rows;                 // of the tables that describe, facts excepted
  std::vector<recording::Anchor> anchors;
  recording::TickConverter ticks;
  recording::Anchor first{};
  recording::Anchor last{};
  recording::Ticks whole_until = 0;
  recording::Ticks last_event = 0;
  bool lacks_start = false;  // its first files have been written over
  std::vector<EntryPoint> entry_points;
  recording::Damage damage;
};

// Throws, naming the file, if it is no recording or has no intact chunk.
// The events before `checked_until`, an offset in the file, are known to be intact.
RecordingDescription describe_recording(const std::string& path, uint64_t checked_until = 0);

// Its two parts: for the reader's current chunk, and for when the reader has no more.
void add_chunk(recording::Reader& reader, RecordingDescription& description);
void finish_description(const std::string& path, const recording::Reader& reader,
                        RecordingDescription& description);

// Makes one description of the files of each series.
std::vector<RecordingDescription> join_series(std::vector<RecordingDescription> descriptions);

}  // namespace gpu_profile
