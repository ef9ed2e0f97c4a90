#include "mpi_sync/process_watch.hpp"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Each poll of a living process reads two files, so this trades CPU time against how soon a stop is seen.
constexpr Time process_poll_period = 500ms;
// A process with much memory takes seconds to die.
constexpr Time longest_exit_time = 5s;
// It has this number on x86-64 and on aarch64. The headers of glibc 2.28 may not name it.
constexpr long pidfd_open_call = 434;

struct ProcessState {
  char state = 'X';  // as ps shows it; X if it is gone
  bool is_exiting = true;
  int status = 0;          // 0 also if unknown
  uint64_t arguments = 0;  // their address, which exec moves; 0 if unknown
};

ProcessState state_of(int pid) {
  // The columns of /proc/PID/stat, counted from the state; see proc(5).
  constexpr size_t flags_column = 6;
  constexpr size_t arguments_column = 45;
  constexpr size_t status_column = 49;
  constexpr unsigned exiting_flag = 4;  // the kernel's PF_EXITING
  // "pid (name) state ...", where the name may hold anything.
  const std::string text = read_small_file("/proc/" + std::to_string(pid) + "/stat");
  std::vector<std::string> columns = split(trim(std::string_view(text).substr(text.rfind(')') + 1)), ' ');
  if (columns.empty() || columns[0].empty()) return {};
  columns.resize(status_column + 1);
  const bool is_exiting = (parse_number<unsigned>(columns[flags_column]).value_or(0) & exiting_flag) != 0;
  return {columns[0][0], is_exiting, is_exiting ? parse_number<int>(columns[status_column]).value_or(0) : 0,
          parse_number<uint64_t>(columns[arguments_column]).value_or(0)};
}

// From Linux 6.15 on, a pidfd keeps the status of a process that its parent has reaped.
std::optional<int> status_kept_by(const Descriptor& pidfd) {
  // The kernel's struct pidfd_info, which older headers lack.
  struct {
    uint64_t mask = 1 << 3;  // PIDFD_INFO_EXIT
    uint64_t cgroup = 0;
    std::array<uint32_t, 11> ids{};
    int32_t status = 0;
  } info;
  constexpr unsigned long pidfd_get_info = _IOWR(0xFF, 11, info);
  const uint64_t wanted = info.mask;
  if (::ioctl(pidfd.get(), pidfd_get_info, &info) != 0 || (info.mask & wanted) == 0) return std::nullopt;
  return info.status;
}

// The file of its cgroup that counts the kernel's kills for lack of memory.
std::string memory_events_of(int pid) {
  std::string path;
  for (const std::string& line : split(read_small_file("/proc/" + std::to_string(pid) + "/cgroup"), '\n')) {
    const std::string group = line.substr(std::min(line.find('/'), line.size()));
    if (line.find(":memory:") != std::string::npos)
      return "/sys/fs/cgroup/memory" + group + "/memory.oom_control";
    if (line.starts_with("0::")) path = "/sys/fs/cgroup" + group + "/memory.events";
  }
  return path;
}

uint64_t oom_kills_in(const std::string& events) {
  constexpr std::string_view name = "oom_kill ";
  for (const std::string& line : split(read_small_file(events), '\n')) {
    if (line.starts_with(name)) return parse_number<uint64_t>(line.substr(name.size())).value_or(0);
  }
  return 0;
}

}  // namespace

ProcessWatch::ProcessWatch(int pid)
    : pidfd_(static_cast<int>(::syscall(pidfd_open_call, pid, 0))),
      arguments_(state_of(pid).arguments),
      memory_events_(memory_events_of(pid)),
      oom_kills_(oom_kills_in(memory_events_)) {
  end_.pid = pid;
}

void ProcessWatch::set_leaving(std::optional<int> exit_code) {
  end_.running = !exit_code;
  if (exit_code) end_.status = W_EXITCODE(*exit_code & 0xff, 0);
}

void ProcessWatch::hung_up() {
  end_.at = monotonic_now();
  if (end_.status || end_.running) return;
  count_oom_kills();
  end_.out_of_memory = last_oom_kill_ > monotonic_now() - longest_exit_time;
}

bool ProcessWatch::poll() {
  const bool was_stopped = end_.stopped_at.has_value();
  end_.at ? poll_ending() : poll_living();
  return is_settled_ || end_.stopped_at.has_value() != was_stopped;
}

ProcessEnd ProcessWatch::conclude() {
  poll();
  ProcessEnd known = end_;
  if (!known.at) known.running = true;
  known.at = known.at.value_or(monotonic_now());
  return known;
}

void ProcessWatch::poll_living() {
  if (!next_poll_.passed()) return;
  next_poll_ = Deadline(process_poll_period);
  count_oom_kills();
  // A stopped process is woken to be killed, and is then on its way out.
  const ProcessState now = state_of(end_.pid);
  if (now.state == 'T' && !end_.stopped_at) end_.stopped_at = monotonic_now();
  if (now.state != 'T' && !now.is_exiting) end_.stopped_at.reset();
}

void ProcessWatch::poll_ending() {
  if (!end_.status && !end_.running) {
    const ProcessState now = state_of(end_.pid);
    const Time waited = monotonic_now() - end_.at.value_or(Time(0));
    end_.execs = arguments_ != 0 && now.arguments != 0 && now.arguments != arguments_;
    if (!end_.execs) end_.status = now.status != 0 ? now.status : status_kept_by(pidfd_);
    if (!end_.status && !end_.execs && waited < longest_exit_time) return;
  }
  is_settled_ = true;
}

void ProcessWatch::count_oom_kills() {
  const uint64_t kills = oom_kills_in(memory_events_);
  if (kills > std::exchange(oom_kills_, kills)) last_oom_kill_ = monotonic_now();
}

}  // namespace gpu_profile
