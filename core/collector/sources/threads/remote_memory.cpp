#include "core/collector/sources/threads/remote_memory.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <vector>

namespace gpu_profile {
namespace {

// The kernel takes up to 1,024 in a call.
constexpr size_t pieces_in_call = 256;

std::atomic<bool> memory_is_readable{false};

bool reads_own_memory() {
  char from = 1, to = 0;
  const iovec local{&to, 1}, remote{&from, 1};
  return ::syscall(SYS_process_vm_readv, ::syscall(SYS_getpid), &local, 1, &remote, 1, 0) == 1;
}

}  // namespace

void MemoryOfProcess::read_pieces(std::span<MemoryPiece> pieces) const {
  for (MemoryPiece& piece : pieces) piece.was_read = false;
  std::array<iovec, pieces_in_call> local, remote;
  while (memory_is_readable && !pieces.empty()) {
    const size_t count = std::min(pieces.size(), pieces_in_call);
    for (size_t index = 0; index < count; ++index) {
      local[index] = {pieces[index].into, pieces[index].size};
      remote[index] = {reinterpret_cast<void*>(pieces[index].address), pieces[index].size};
    }
    const ssize_t got = ::process_vm_readv(pid_, local.data(), count, remote.data(), count, 0);
    if (got < 0 && errno != EFAULT) return;
    size_t whole = 0;
    for (auto left = static_cast<size_t>(std::max<ssize_t>(got, 0));
         whole < count && pieces[whole].size <= left; ++whole) {
      pieces[whole].was_read = true;
      left -= pieces[whole].size;
    }
    // The call ends at the first piece that it cannot read.
    pieces = pieces.subspan(std::min(whole + 1, count));
  }
}

bool has_call_filter() {
  return ::prctl(PR_GET_SECCOMP) > 0;
}

// Makes the call in a process of its own, which the filter may kill in our place. That shares our memory, so
// it costs no copy, and it ends with no signal, so the program's own wait() does not see it.
bool filter_spares(void (*call)()) {
  if (!has_call_filter()) return true;
  const auto probe = [](void* argument) {
    // Only this limit also keeps a core from being piped to a crash reporter.
    const rlimit no_core{1, 1};
    ::syscall(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
    reinterpret_cast<void (*)()>(argument)();
    return 0;
  };
  constexpr size_t stack_size = 64 << 10;
  std::vector<char> stack(stack_size);
  const int child =
      ::clone(probe, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, reinterpret_cast<void*>(call));
  int status = 0;
  return child > 0 && ::waitpid(child, &status, static_cast<int>(__WCLONE)) == child && WIFEXITED(status);
}

bool may_read_memory() {
  memory_is_readable = filter_spares([] { reads_own_memory(); }) && reads_own_memory();
  return memory_is_readable;
}

}  // namespace gpu_profile
