// dump-stacks FILE...: prints the samples of recordings with their frames named, one to a line. The fields
// are "call" or "sample"; the thread's state; "whole" or "cut"; and the frames from the outermost on, joined
// by " > ".
#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/load/description.hpp"
#include "core/load/native_names.hpp"
#include "core/load/stack_loader.hpp"
#include "core/model/samples.hpp"
#include "core/recording/reader.hpp"

namespace {

using namespace gpu_profile;

void dump(const std::string& path) {
  namespace mark = recording::sample_mark;
  Timeline timeline;
  std::unordered_map<recording::Id, std::string> strings;
  StackLoader loader(timeline.stacks, strings, [&](const std::string& text) {
    timeline.names.push_back(printable(text));
    return size_of(timeline.names) - 1;
  });
  for (recording::Reader reader(path); reader.next();) {
    for (const auto& row : reader.tables().rows<recording::String>()) strings[row.id] = row.text;
    loader.add_frames(reader.tables().rows<recording::Frame>());
    for (const auto& sample : reader.tables().rows<recording::ThreadSample>()) {
      std::vector<std::string> frames;
      for (const Frame& frame : stack_at(timeline, loader.stack_of(sample)))
        frames.push_back(frame_text(frame));
      fmt::print("{}\t{}\t{}\t{}\n", (sample.marks & mark::call_site) != 0 ? "call" : "sample",
                 state_text(sample.state), (sample.marks & mark::cut) != 0 ? "cut" : "whole",
                 join(frames, " > "));
    }
  }
}

}  // namespace

int main(int count, char** words) try {
  const auto paths = std::span(words, static_cast<size_t>(count)).subspan(1);
  for (const char* path : paths) adopt_container_names(describe_recording(path).facts);
  for (const char* path : paths) dump(path);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "dump-stacks: %s\n", error.what());
  return 1;
}
