// The kinds of event in a Kineto trace. Each begins with the comma that follows the event before it.
#pragma once

#include "core/export/output.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting {

class KinetoEvents {
 public:
  struct Track {
    int pid = 0;
    uint32_t tid = 0;
  };

  explicit KinetoEvents(Output& output) : output_(output) {}

  // These two take the name in its quotes, and leave the arguments open.
  void begin_slice(std::string_view category, std::string_view name, Track track, Interval span);
  void begin_instant(std::string_view category, std::string_view name, Track track, Time time);

  // An end of the arrow from a launch to its work, at the start of that slice.
  void add_flow(bool arrives, uint32_t id, Track track, Time time);
  void add_thread_name(Track track, const std::string& name);

 private:
  void begin(char phase, std::string_view category, std::string_view name, Track track, Time time);

  Output& output_;
};

}  // namespace gpu_profile::exporting
