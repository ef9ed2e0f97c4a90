#include "core/export/kineto/events.hpp"

#include "core/export/json_text.hpp"

namespace gpu_profile::exporting {
namespace {

void write_microseconds(Output& output, Time time) {
  const int64_t size = std::abs(time.count()), part = size % 1000;
  output.write(time < Time(0) ? "-" : "", size / 1000, part < 10 ? ".00" : part < 100 ? ".0" : ".", part);
}

}  // namespace

void KinetoEvents::begin(char phase, std::string_view category, std::string_view name, Track track,
                         Time time) {
  output_.write(",\n{", R"("ph":")", phase, R"(","cat":")", category, R"(","name":)", name, R"(,"pid":)",
                track.pid, R"(,"tid":)", track.tid, R"(,"ts":)");
  write_microseconds(output_, time);
}

void KinetoEvents::begin_slice(std::string_view category, std::string_view name, Track track, Interval span) {
  begin('X', category, name, track, span.start);
  output_.write(R"(,"dur":)");
  write_microseconds(output_, span.length());
  output_.write(R"(,"args":{)");
}

void KinetoEvents::begin_instant(std::string_view category, std::string_view name, Track track, Time time) {
  begin('i', category, name, track, time);
  output_.write(R"(,"s":"t","args":{)");
}

void KinetoEvents::add_flow(bool arrives, uint32_t id, Track track, Time time) {
  begin(arrives ? 'f' : 's', "ac2g", R"("ac2g")", track, time);
  output_.write(R"(,"id":)", id, arrives ? R"(,"bp":"e"})" : "}");
}

void KinetoEvents::add_thread_name(Track track, const std::string& name) {
  output_.print(
      ",\n"
      R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
      track.pid, track.tid, json_string(name));
}

}  // namespace gpu_profile::exporting
