// What a collector answers to gpu-profile stacks: a line of Fields for each look, thread and frame.
// The agent reads it, and links nothing of the collector, so all of it is here.
#pragma once

#include "core/base/fields.hpp"
#include "core/base/text.hpp"
#include "core/collector/threads_now.hpp"

namespace gpu_profile {

struct ProcessLook {
  ThreadsNow seen;
  // By thread, a text that changes whenever that runs. It is empty where the kernel does not tell.
  std::map<uint32_t, std::string> run_marks{};
  bool gpu_worked = false;       // GPU work has finished a moment ago or, without a window, been launched
  bool gpu_unfinished = false;   // some has not
  bool blocked_in_cuda = false;  // a thread is, in a launch or a copy
};

inline std::string encode_look(const ProcessLook& look) {
  // A C++ function's name may be pages long.
  constexpr size_t longest_text = 512;
  std::string text;
  const auto add = [&](const Fields& line) { text += encode_fields(line) + "\n"; };
  const auto flag = [](bool is_set) { return is_set ? "1" : ""; };
  add({{"is", "look"},
       {"left-out", std::to_string(look.seen.left_out)},
       {"worked", flag(look.gpu_worked)},
       {"unfinished", flag(look.gpu_unfinished)},
       {"blocked", flag(look.blocked_in_cuda)}});
  for (const std::string& problem : look.seen.problems) add({{"is", "problem"}, {"text", problem}});
  for (const ThreadNow& thread : look.seen.threads) {
    add({{"is", "thread"},
         {"id", std::to_string(thread.thread)},
         {"name", thread.name},
         {"main", flag(thread.is_main)},
         {"launches", flag(thread.launches)},
         {"state", std::to_string(static_cast<int>(thread.state))},
         {"marks", std::to_string(thread.marks)},
         {"object", abridged(thread.object, longest_text)},
         {"ran", look.run_marks.contains(thread.thread) ? look.run_marks.at(thread.thread) : ""}});
    for (const std::vector<KeptFrame>* stack : {&thread.python, &thread.native}) {
      for (const KeptFrame& frame : *stack) {
        add({{"is", stack == &thread.python ? "python" : "native"},
             {"function", abridged(frame.function, longest_text)},
             {"file", abridged(frame.file, longest_text)},
             {"line", std::to_string(frame.line)},
             {"build", frame.build_id},
             {"address", std::to_string(frame.address)}});
      }
    }
  }
  return text;
}

// Never fails: a line that makes no sense is left out.
inline std::vector<ProcessLook> decode_looks(std::string_view text) {
  std::vector<ProcessLook> looks;
  for (const std::string& encoded : split(text, '\n')) {
    const Fields line = decode_fields(encoded);
    const std::string kind = field(line, "is");
    const auto flag = [&](const char* name) { return !field(line, name).empty(); };
    const auto small = [&](const char* name) {
      return parse_number<uint32_t>(field(line, name)).value_or(0);
    };
    if (kind == "look")
      looks.push_back({{{}, small("left-out"), {}}, {}, flag("worked"), flag("unfinished"), flag("blocked")});
    if (looks.empty()) continue;
    ThreadsNow& seen = looks.back().seen;
    if (kind == "problem") seen.problems.push_back(field(line, "text"));
    if (kind == "thread") {
      seen.threads.push_back({small("id"), field(line, "name"), flag("main"), flag("launches"),
                              static_cast<recording::ThreadState>(small("state")),
                              static_cast<uint8_t>(small("marks")), field(line, "object")});
      looks.back().run_marks[small("id")] = field(line, "ran");
    }
    if ((kind != "python" && kind != "native") || seen.threads.empty()) continue;
    (kind == "python" ? seen.threads.back().python : seen.threads.back().native)
        .push_back({field(line, "function"), field(line, "file"), small("line"), field(line, "build"),
                    parse_number<uint64_t>(field(line, "address")).value_or(0)});
  }
  return looks;
}

}  // namespace gpu_profile
