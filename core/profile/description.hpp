// What a recording says about itself, read without its events.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/os/fields.hpp"
#include "core/recording/reader.hpp"
#include "core/recording/tick_converter.hpp"

namespace gpu_profile {

struct Description {
  std::string path;
  Fields facts;
  std::map<std::string, recording::Ticks> fact_times;
  recording::Batch rows;  // of the tables that describe, facts excepted
  recording::TickConverter ticks;
  recording::Anchor first{};
  recording::Anchor last{};
  recording::Ticks whole_until = 0;
  recording::Damage damage;
};

// Throws, naming the file, if it is no recording or has no intact chunk.
Description describe_recording(const std::string& path);

}  // namespace gpu_profile
