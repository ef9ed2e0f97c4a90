// Starting other programs, and waiting for them no longer than a deadline.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.hpp"

namespace gpu_profile {

using Environment = std::map<std::string, std::string>;

// `variables` are NAME=VALUE, and end with a null pointer.
Environment to_environment(char** variables);

Environment own_environment();

// Pointers to `texts`, ended by a null one, as exec takes them.
std::vector<char*> as_c_array(std::vector<std::string>& texts);

struct Command {
  std::vector<std::string> words;  // the first is a path, or a name to look up on PATH
  Environment environment;
  // The caller's descriptors that become the child's stdio; -1 stands for /dev/null.
  int input = -1;
  int output = -1;
  int errors = -1;
};

class Child {
 public:
  // Starts `command` in a session of its own, so that Ctrl-C does not reach it, with default signal
  // handling and no descriptor beyond stdio. Throws if it cannot be started.
  explicit Child(const Command& command);

  // Its status as from waitpid, or nothing if it still runs at the deadline.
  std::optional<int> wait(Deadline deadline);

  // Does nothing if it has been seen to end.
  void signal(int number) const;

  // Waits until the deadline, then asks it to end, and a second later kills it.
  void end_by(Deadline deadline);

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// Its status, and what it wrote to stdout and stderr. It is ended at the deadline.
std::pair<int, std::string> run_and_capture(Command command, Deadline deadline);

}  // namespace gpu_profile
