// Which state each system call stands for, and what it is blocked on.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "core/collector/sources/threads/thread_state.hpp"

namespace gpu_profile {
namespace {

using WaitState = recording::ThreadState;

// What a call's first two arguments say.
enum class CallObject : uint8_t {
  none,
  descriptor,
  path,
  folder_and_path,
  poll_list,
  descriptor_count,
  futex
};

struct KernelWait {
  WaitState state;
  CallObject object;
  std::initializer_list<long> numbers;
};

// Calls that are newer than some C libraries have one number on all machines.
constexpr long io_uring_enter_call = 426, openat2_call = 437, epoll_pwait2_call = 441, futex_waitv_call = 449;

const std::initializer_list<KernelWait> kernel_waits{
    {WaitState::lock, CallObject::futex, {SYS_futex}},
    {WaitState::lock, CallObject::none, {futex_waitv_call, SYS_semop, SYS_semtimedop}},
    {WaitState::lock, CallObject::descriptor, {SYS_flock, SYS_fcntl}},
    {WaitState::sleep,
     CallObject::none,
     {SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend, SYS_rt_sigtimedwait}},
    {WaitState::child, CallObject::none, {SYS_wait4, SYS_waitid}},
    {WaitState::device, CallObject::descriptor, {SYS_ioctl}},
    {WaitState::io,
     CallObject::descriptor,
     {SYS_read,      SYS_write,           SYS_pread64,         SYS_pwrite64,   SYS_readv,
      SYS_writev,    SYS_preadv,          SYS_pwritev,         SYS_preadv2,    SYS_pwritev2,
      SYS_fsync,     SYS_fdatasync,       SYS_sync_file_range, SYS_syncfs,     SYS_ftruncate,
      SYS_fallocate, SYS_fstat,           SYS_lseek,           SYS_getdents64, SYS_sendfile,
      SYS_splice,    SYS_copy_file_range, SYS_connect,         SYS_accept,     SYS_accept4,
      SYS_recvfrom,  SYS_recvmsg,         SYS_recvmmsg,        SYS_sendto,     SYS_sendmsg,
      SYS_sendmmsg}},
    {WaitState::io,
     CallObject::folder_and_path,
     {SYS_openat, openat2_call, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_mkdirat, SYS_unlinkat,
      SYS_renameat2, SYS_readlinkat}},
    {WaitState::io, CallObject::poll_list, {SYS_ppoll}},
    {WaitState::io, CallObject::descriptor_count, {SYS_pselect6}},
    // A descriptor that is being closed may name another file already.
    {WaitState::io,
     CallObject::none,
     {SYS_close, SYS_sync, SYS_msync, SYS_epoll_pwait, epoll_pwait2_call, SYS_io_getevents,
      io_uring_enter_call}},
#ifdef __x86_64__
    {WaitState::sleep, CallObject::none, {SYS_pause}},
    {WaitState::io,
     CallObject::path,
     {SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_mkdir, SYS_unlink, SYS_rename, SYS_readlink}},
    {WaitState::io, CallObject::poll_list, {SYS_poll}},
    {WaitState::io, CallObject::descriptor_count, {SYS_select}},
    {WaitState::io, CallObject::none, {SYS_epoll_wait}},
#endif
};

// A longer path is cut.
constexpr size_t longest_object = 512;

std::string object_of_descriptor(const std::string& folder, int descriptor) {
  std::array<char, longest_object> target{};
  const std::string link = folder + "/fd/" + std::to_string(descriptor);
  const std::string_view name =
      ::readlink(link.c_str(), target.data(), target.size() - 1) > 0 ? target.data() : "";
  return std::string(name.starts_with("pipe:[") ? "pipe" : name);
}

std::string path_in_memory(const RemoteMemory& memory, uint64_t address) {
  // It may end just before a page that is not there.
  constexpr size_t smallest_page = 4096;
  std::array<char, longest_object + 1> path{};
  const size_t first = std::min(longest_object, smallest_page - address % smallest_page);
  std::array pieces{MemoryPiece{address, first, path.data()},
                    MemoryPiece{address + first, longest_object - first, &path.at(first)}};
  memory.read_pieces(pieces);
  return path.data();
}

}  // namespace

SeenState state_in_call(std::string_view text, const std::string& folder, const RemoteMemory& memory,
                        int& descriptor) {
  descriptor = -1;
  if (text.starts_with("running")) return {WaitState::running};
  // The call's number, then its six arguments unless that is -1, and then two registers.
  long number = 0;
  std::array<uint64_t, 8> values{};
  size_t count = 0;
  const char* const end = text.data() + text.size();
  for (const char* place = std::from_chars(text.data(), end, number).ptr;
       count < values.size() && std::string_view(place, end).starts_with(" 0x");)
    place = std::from_chars(place + 3, end, values.at(count++), 16).ptr;
  if (count != (number < 0 ? 2 : values.size()) || values.at(count - 1) == 0) return {};
  SeenState seen{.blocked = BlockedAt{values.at(count - 2), values.at(count - 1)}};
  // Outside a call, it is in a page fault or has been stopped, which the caller has to tell apart.
  if (number < 0) seen.state = WaitState::io;

  const auto* call = std::find_if(kernel_waits.begin(), kernel_waits.end(), [&](const KernelWait& known) {
    return std::find(known.numbers.begin(), known.numbers.end(), number) != known.numbers.end();
  });
  if (call == kernel_waits.end()) return seen;
  seen.state = call->state;
  switch (call->object) {
    case CallObject::none: break;
    case CallObject::futex: seen.futex = values[0]; break;
    case CallObject::descriptor: descriptor = static_cast<int>(values[0]); break;
    case CallObject::path: seen.object = path_in_memory(memory, values[0]); break;
    case CallObject::folder_and_path:
      seen.object = path_in_memory(memory, values[1]);
      if (seen.object.empty()) descriptor = static_cast<int>(values[0]);
      break;
    case CallObject::poll_list:
      if (values[1] == 0) seen.state = WaitState::sleep;
      if (values[1] == 1) descriptor = memory.get<int>(values[0]).value_or(-1);
      break;
    case CallObject::descriptor_count:
      if (static_cast<int>(values[0]) == 0) seen.state = WaitState::sleep;
      break;
  }
  if (descriptor >= 0) seen.object = object_of_descriptor(folder, descriptor);
  if (descriptor >= 0 && seen.object.starts_with("/dev/nvidia")) seen.state = WaitState::device;
  return seen;
}

}  // namespace gpu_profile
