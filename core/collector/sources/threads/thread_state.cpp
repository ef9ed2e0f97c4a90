#include "core/collector/sources/threads/thread_state.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// "tcp 10.0.0.7:443". It asks a copy of the descriptor, since the tables in /proc/net take milliseconds.
std::string socket_peer(int process, int descriptor) {
  constexpr long pidfd_open_call = 434, pidfd_getfd_call = 438;
  const Descriptor owner(static_cast<int>(::syscall(pidfd_open_call, process, 0)));
  const Descriptor copy(static_cast<int>(::syscall(pidfd_getfd_call, owner.get(), descriptor, 0)));
  union {
    sockaddr any;
    sockaddr_in four;
    sockaddr_in6 six;
  } peer{};
  int type = 0;
  socklen_t peer_size = sizeof peer, type_size = sizeof type;
  if (::getpeername(copy.get(), &peer.any, &peer_size) != 0 ||
      ::getsockopt(copy.get(), SOL_SOCKET, SO_TYPE, &type, &type_size) != 0)
    return "socket";
  const bool is_six = peer.any.sa_family == AF_INET6;
  const void* address = is_six ? static_cast<void*>(&peer.six.sin6_addr) : &peer.four.sin_addr;
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (::inet_ntop(peer.any.sa_family, address, host.data(), host.size()) == nullptr) return "socket";
  return std::string(type == SOCK_STREAM ? "tcp " : "udp ") + (is_six ? "[" : "") + host.data() +
         (is_six ? "]:" : ":") + std::to_string(ntohs(is_six ? peer.six.sin6_port : peer.four.sin_port));
}

// The kernel's clock ids for CPU time are made from the id of the thread or process.
std::optional<Time> cpu_time(uint32_t id, bool is_thread) {
  constexpr uint32_t by_scheduler = 2, of_thread = 4;
  timespec time{};
  if (::clock_gettime(static_cast<clockid_t>(~id << 3 | by_scheduler | (is_thread ? of_thread : 0)), &time) !=
      0)
    return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

}  // namespace

ThreadFiles::ThreadFiles(int process, uint32_t thread)
    : process_(process),
      folder_("/proc/" + (process == ::getpid() ? "self" : std::to_string(process)) + "/task/" +
              std::to_string(thread)) {}

void ThreadFiles::keep_open(bool keeps) {
  keeps_open_ = keeps;
  if (keeps) return;
  call_file_.close();
  times_file_.close();
}

std::string_view ThreadFiles::read(const char* name, Descriptor& file) {
  if (!file) file = Descriptor(::open((folder_ + "/" + name).c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = file ? ::pread(file.get(), text_.data(), text_.size(), 0) : 0;
  if (!keeps_open_ || size <= 0) file.close();
  return {text_.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

SeenState ThreadFiles::state(const RemoteMemory& memory, bool may_ask_socket) {
  const std::string_view call = read("syscall", call_file_);
  int descriptor = -1;
  SeenState seen = state_in_call(call, folder_, memory, descriptor);
  if (call.empty() || call.starts_with('-')) {
    Descriptor file;
    const std::string_view status = read("stat", file);
    const std::string_view letter = status.substr(std::min(status.rfind(')'), status.size()));
    if (letter.starts_with(") R")) return {recording::ThreadState::running};
    seen.state = letter.starts_with(") D") ? recording::ThreadState::io : recording::ThreadState::unknown;
  }
  if (descriptor >= 0 && seen.object.starts_with("socket:[")) {
    if (std::exchange(socket_, seen.object) != seen.object || peer_ == "socket")
      peer_ = may_ask_socket ? socket_peer(process_, descriptor) : "socket";
    seen.object = peer_;
  }
  return seen;
}

std::optional<Time> ThreadFiles::time_queued() {
  const std::vector<std::string> numbers = split(read("schedstat", times_file_), ' ');
  const auto queued = numbers.size() > 1 ? parse_number<int64_t>(numbers[1]) : std::nullopt;
  return queued ? std::optional(Time(*queued)) : std::nullopt;
}

std::string ThreadFiles::name() const {
  return std::string(trim(read_small_file(folder_ + "/comm")));
}

std::optional<Time> cpu_time_of_thread(uint32_t thread) {
  return cpu_time(thread, true);
}

std::optional<Time> cpu_time_of_process(int process) {
  return cpu_time(static_cast<uint32_t>(process), false);
}

void CpuShares::take(Time now, Time ran, Time queued, uint32_t most, recording::ThreadSample& sample) {
  // The kernel adds a wait to the total only when it is over, so a long one is spread over the next samples.
  constexpr double most_queued_over = 30, most_ran_over = 0.5;
  const Time passed = now - std::exchange(taken_, now);
  const auto tenths = [&](Time total, Time& before, double& over, double most_over, uint32_t limit) {
    const Time more = std::max(total - std::exchange(before, total), Time(0));
    if (passed <= Time(0)) return 0U;
    over += 10.0 * static_cast<double>(more.count()) / static_cast<double>(passed.count());
    const auto whole = static_cast<uint32_t>(std::clamp<double>(over + 0.5, 0, limit));
    over = std::min(over - whole, most_over);
    return whole;
  };
  sample.ran = tenths(ran, ran_, ran_over_, most_ran_over, most);
  sample.queued = tenths(queued, queued_, queued_over_, most_queued_over, most - sample.ran);
  // A first sample has only its own instant to go by.
  if (passed <= Time(0) && sample.state == recording::ThreadState::running) sample.ran = 10;
}

}  // namespace gpu_profile
