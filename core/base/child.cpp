#include "core/base/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

struct SpawnSettings {
  explicit SpawnSettings(const Command& command) {
    ::posix_spawn_file_actions_init(&files);
    int target = STDIN_FILENO;
    for (const int source : {command.input, command.output, command.errors}) {
      if (source < 0) {
        ::posix_spawn_file_actions_addopen(&files, target++, "/dev/null", O_RDWR, 0);
      } else {
        ::posix_spawn_file_actions_adddup2(&files, source, target++);
      }
    }
    for (const std::string& name : names_in_folder("/proc/self/fd")) {
      const int open = parse_number<int>(name).value_or(0);
      if (open > STDERR_FILENO) ::posix_spawn_file_actions_addclose(&files, open);
    }

    ::posix_spawnattr_init(&attributes);
    sigset_t signals{};
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes,
                               POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    ::posix_spawn_file_actions_destroy(&files);
    ::posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t files{};
  posix_spawnattr_t attributes{};
};

}  // namespace

std::vector<char*> as_c_array(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Environment to_environment(char** variables) {
  Environment environment;
  for (char** entry = variables; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

Environment own_environment() {
  return to_environment(environ);
}

Child::Child(const Command& command) {
  std::vector<std::string> words = command.words;
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment) variables.push_back(join({name, value}, "="));
  const SpawnSettings settings(command);
  errno = ::posix_spawnp(&pid_, words.at(0).c_str(), &settings.files, &settings.attributes,
                         as_c_array(words).data(), as_c_array(variables).data());
  if (errno != 0) throw_errno("cannot start " + words[0]);
}

std::optional<int> Child::wait(Deadline deadline) {
  while (!status_) {
    int status = 0;
    // ECHILD means that the host program has reaped it, so it has ended all the same.
    if (::waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (deadline.passed()) {
      break;
    } else {
      std::this_thread::sleep_for(2ms);
    }
  }
  return status_;
}

void Child::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

void Child::end_by(Deadline deadline) {
  for (const int number : {SIGTERM, SIGKILL}) {
    if (wait(deadline)) return;
    signal(number);
    deadline = Deadline(1s);
  }
  wait(deadline);
}

std::pair<int, std::string> run_and_capture(Command command, Deadline deadline) {
  const Descriptor output(::memfd_create("output", MFD_CLOEXEC));
  command.output = command.errors = output.get();
  Child child(command);
  child.end_by(deadline);
  return {child.wait(deadline).value_or(-1),
          read_small_file("/proc/self/fd/" + std::to_string(output.get()))};
}

}  // namespace gpu_profile
