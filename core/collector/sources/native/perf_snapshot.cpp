#include "core/collector/sources/native/perf_snapshot.hpp"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "core/collector/sources/threads/remote_memory.hpp"

namespace gpu_profile::unwinding {
namespace {

// The timer fires until we turn it off, so a shorter period would interrupt the thread more often in vain.
constexpr Time timer_period = 100us;
// Without privilege, the timer is passed over while the thread is in the kernel. A sample that comes later
// than this in the thread's own time would blame the code after a long system call.
constexpr Time latest_sample = 350us;
// A thread that waits for a CPU is not sampled until it gets one.
constexpr Time longest_wait = 1ms;
// A record has less than 64 kB, and the ring has room for one. Its pages count as locked memory.
constexpr uint32_t copied_stack_size = 60 << 10;
constexpr size_t ring_size = 64 << 10;

// The registers that perf is asked for, and their numbers in the order in which it gives them.
#ifdef __x86_64__
constexpr uint64_t sampled_register_mask = 0xff01ff;
constexpr std::array<size_t, register_count> sampled_registers{0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                               8, 9, 10, 11, 12, 13, 14, 15};
#else
constexpr uint64_t sampled_register_mask = (uint64_t{1} << register_count) - 1;
constexpr auto sampled_registers = [] {
  std::array<size_t, register_count> numbers{};
  for (size_t number = 0; number < numbers.size(); ++number) numbers[number] = number;
  return numbers;
}();
#endif

// The stack follows, and then how much of it could be copied.
struct SampleRecord {
  perf_event_header header;
  uint64_t count;
  uint64_t register_abi;
  std::array<uint64_t, register_count> registers;
  uint64_t stack_size;
};

size_t page_size() {
  return static_cast<size_t>(::sysconf(_SC_PAGESIZE));
}

Descriptor open_timer(uint32_t thread, bool also_in_kernel) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_TASK_CLOCK;
  event.sample_period = timer_period.count();
  event.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = sampled_register_mask;
  event.sample_stack_user = copied_stack_size;
  event.wakeup_events = 1;
  event.disabled = 1;
  event.exclude_hv = 1;
  event.exclude_kernel = also_in_kernel ? 0 : 1;
  return Descriptor(
      static_cast<int>(::syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

}  // namespace

PerfSnapshots::PerfSnapshots(uint32_t thread) {
  // The filter that systemd offers for services kills a process for this call.
  static const bool is_spared = filter_spares([] { open_timer(0, false); });
  if (!is_spared) {
    error_ = EPERM;
    return;
  }
  event_ = open_timer(thread, true);
  if (!event_) event_ = open_timer(thread, false);
  // The child of a fork does not inherit this mapping.
  void* memory =
      event_ ? ::mmap(nullptr, page_size() + ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, event_.get(), 0)
             : MAP_FAILED;
  if (memory == MAP_FAILED) {
    error_ = errno;
  } else {
    ring_ = static_cast<perf_event_mmap_page*>(memory);
  }
}

PerfSnapshots::~PerfSnapshots() {
  if (ring_ != nullptr) ::munmap(ring_, page_size() + ring_size);
}

// PERF_EVENT_IOC_REFRESH would turn the timer off by itself, but with a software clock that hangs the whole
// machine on some kernels of the 6.16 and 6.17 series.
bool PerfSnapshots::take(Snapshot& snapshot) {
  if (error_ != 0 || ::ioctl(event_.get(), PERF_EVENT_IOC_ENABLE, 0) != 0) return false;
  pollfd wanted{event_.get(), POLLIN, 0};
  for (const Deadline deadline(longest_wait); !has_records() && !deadline.passed() && error_ == 0;) {
    const timespec left{0, deadline.left().count()};
    if (::ppoll(&wanted, 1, &left, nullptr) < 0) break;
    if ((wanted.revents & ~POLLIN) != 0) error_ = ESRCH;
  }
  ::ioctl(event_.get(), PERF_EVENT_IOC_DISABLE, 0);
  const bool is_taken = read_sample(snapshot);
  std::atomic_ref(ring_->data_tail).store(std::atomic_ref(ring_->data_head).load());
  if (::read(event_.get(), &counted_, sizeof counted_) != sizeof counted_) error_ = ESRCH;
  return is_taken;
}

bool PerfSnapshots::has_records() const {
  return std::atomic_ref(ring_->data_head).load() != ring_->data_tail;
}

bool PerfSnapshots::read_sample(Snapshot& snapshot) const {
  const uint64_t head = std::atomic_ref(ring_->data_head).load();
  SampleRecord record{};
  uint64_t place = ring_->data_tail;
  // A count of the samples for which there was no room last time may come first.
  for (;; place += std::max<size_t>(record.header.size, sizeof record.header)) {
    if (place + sizeof record > head) return false;
    copy_out(place, &record, sizeof record);
    if (record.header.type == PERF_RECORD_SAMPLE) break;
  }
  if (record.register_abi != PERF_SAMPLE_REGS_ABI_64 || record.stack_size > copied_stack_size ||
      Time(record.count - counted_) > latest_sample)
    return false;
  for (size_t index = 0; index < register_count; ++index)
    snapshot.registers.set(sampled_registers[index], record.registers[index]);
  uint64_t copied = 0;
  copy_out(place + sizeof record + record.stack_size, &copied, sizeof copied);
  snapshot.stack.resize(std::min(copied, record.stack_size));
  if (!snapshot.stack.empty()) copy_out(place + sizeof record, snapshot.stack.data(), snapshot.stack.size());
  return true;
}

void PerfSnapshots::copy_out(uint64_t place, void* to, size_t size) const {
  const char* data = reinterpret_cast<const char*>(ring_) + page_size();
  const size_t start = place % ring_size;
  const size_t before_end = std::min(size, ring_size - start);
  std::memcpy(to, data + start, before_end);
  std::memcpy(static_cast<char*>(to) + before_end, data, size - before_end);
}

}  // namespace gpu_profile::unwinding
