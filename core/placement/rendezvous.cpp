#include "core/placement/rendezvous.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bitset>
#include <span>
#include <thread>

#include "core/base/descriptor.hpp"

namespace gpu_profile {
namespace {

// This is the most CPUs that Linux supports.
constexpr size_t most_cpus = 8192;
// A slot has a fixed size, and this is far more GPUs and MIG instances than a task sees.
constexpr size_t most_gpus = 256;
// The job's start waits for the rendezvous, so a task looks often whether the others have arrived.
constexpr Time arrival_poll_period = 1ms;

// The memory starts with the number of tasks that have arrived, or with this value. The slots follow.
constexpr size_t cancelled = SIZE_MAX;

std::atomic_ref<size_t> arrival_count(void* memory) {
  return std::atomic_ref(*static_cast<size_t*>(memory));
}

}  // namespace

struct Rendezvous::TaskSlot {
  std::bitset<most_cpus> cpus;
  std::array<uint16_t, most_gpus> gpus;
  size_t gpu_count;

  void write(const TaskShare& share) {
    for (const int cpu : share.cpus) cpus.set(static_cast<size_t>(cpu));
    for (const size_t gpu : share.gpus) gpus.at(gpu_count++) = static_cast<uint16_t>(gpu);
  }

  [[nodiscard]] TaskShare read() const {
    TaskShare share{{}, {gpus.begin(), gpus.begin() + gpu_count}};
    for (size_t cpu = 0; cpu < cpus.size(); ++cpu) {
      if (cpus[cpu]) share.cpus.push_back(static_cast<int>(cpu));
    }
    return share;
  }
};

Rendezvous::Rendezvous(size_t tasks)
    : tasks_(tasks), memory_(nullptr, {sizeof(size_t) + tasks * sizeof(TaskSlot)}) {
  void* memory =
      ::mmap(nullptr, memory_.get_deleter().bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map memory for placing the tasks");
  memory_.reset(memory);
}

void Rendezvous::Unmap::operator()(void* memory) const {
  ::munmap(memory, bytes);
}

std::optional<std::vector<TaskShare>> Rendezvous::exchange(size_t task, const TaskShare& own,
                                                           Deadline deadline) {
  if (task >= tasks_) return std::nullopt;
  const std::span slots(reinterpret_cast<TaskSlot*>(static_cast<size_t*>(memory_.get()) + 1), tasks_);
  slots[task].write(own);
  const std::atomic_ref present = arrival_count(memory_.get());
  for (size_t seen = present; seen < tasks_ && !present.compare_exchange_weak(seen, seen + 1);) {
  }
  while (present < tasks_ && !deadline.passed()) std::this_thread::sleep_for(arrival_poll_period);
  cancel();
  if (present == cancelled) return std::nullopt;
  std::vector<TaskShare> shares;
  for (const TaskSlot& slot : slots) shares.push_back(slot.read());
  return shares;
}

// Does nothing once all the tasks have arrived.
void Rendezvous::cancel() {
  const std::atomic_ref present = arrival_count(memory_.get());
  for (size_t seen = present; seen < tasks_ && !present.compare_exchange_weak(seen, cancelled);) {
  }
}

}  // namespace gpu_profile
