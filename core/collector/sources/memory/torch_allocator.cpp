#include "core/collector/sources/memory/torch_allocator.hpp"

#include <link.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "core/collector/callers.hpp"
#include "core/collector/sources/memory/level_track.hpp"
#include "core/collector/sources/progress/thread_tallies.hpp"
#include "core/recording/ticks.hpp"
#include "core/vendor/redirect.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile::memory {
namespace {

constexpr std::string_view allocator_library = "/libc10_cuda.so";
// The names spell out the arguments, so a release that changes those is not hooked.
constexpr const char* usage_symbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* refusal_symbol = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

// Short enough to tell steps of a few milliseconds apart, and long enough for a few kB a second.
constexpr Time longest_level_row = 2ms;
// A time stamp counter has about this many ticks in a nanosecond.
#ifdef __x86_64__
constexpr double usual_tsc_rate = 2.5;
#else
constexpr double usual_tsc_rate = 1;
#endif
// Between a hook and the allocator lie only our own frames, the CUDA runtime's and those of a wrapper. This
// leaves room for builds that inline nothing.
constexpr size_t most_frames_to_allocator = 40;

// c10::Device is passed in one register, and is passed on as it came.
struct TorchDevice {
  uint64_t word;

  [[nodiscard]] bool is_gpu() const { return (word & 0x80ff) == 1; }
  [[nodiscard]] uint32_t ordinal() const { return word >> 8 & 0x7f; }
};

// A launch-bound step has thousands of reports. This takes one atomic operation for each, where std::mutex
// takes two, and a thread meets the recording thread here very rarely.
class BriefMutex {
 public:
  bool try_lock() { return !is_held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    while (!try_lock()) std::this_thread::sleep_for(1us);
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_{false};
};

using ReportUsage = void(void*, int64_t, size_t, size_t, TorchDevice);

// All that a report touches outside a window. The program's own work between two reports pushes it out of the
// nearest cache, so it is kept to one line. The allocator holds a GPU's lock while it reports, so the counts
// need none.
struct alignas(64) GpuTotals {
  ReportUsage* report_usage = nullptr;  // PyTorch's
  std::atomic<bool> tracks_levels{false};
  OwnCount allocated, reserved, lowest, highest, reports, requests;
};
static_assert(sizeof(GpuTotals) == 64);
constexpr uint32_t most_torch_gpus = 128;
constinit std::array<GpuTotals, most_torch_gpus> gpu_totals{};

// All GPUs are switched together.
bool tracks_torch_levels() {
  return gpu_totals[0].tracks_levels;
}

struct TrackedGpu {
  BriefMutex mutex;
  LevelTrack track;
  // For the recording thread.
  uint64_t requests_told = 0;
  // Under the mutex: how many reports the track has had, or has caught up with.
  uint64_t reports_tracked = 0;
};

struct TorchHooks {
  TorchListener listener;
  Ticks longest_row;
  void (*report_refusal)(int64_t, size_t, size_t, TorchDevice) = nullptr;
  std::atomic<uint64_t> loads_seen{0};
  std::atomic<uint64_t> code_start{0}, code_end{0};  // of the allocator's library
  std::atomic<bool> is_taken{false};                 // a thread has begun to hook it
  std::atomic<uint64_t> refusals{0};
  std::array<TrackedGpu, most_torch_gpus> gpus{};
};

// It is never freed, since tensors are freed until the very end.
TorchHooks* torch_hooks = nullptr;
std::atomic<bool> allocator_is_silenced{false};
// The function of the allocator's in which this thread has last given memory back, until its next request.
constinit thread_local uint64_t gave_back_in = 0;

// The function through which the calling thread has entered the allocator's library; 0 if it is not in it.
uint64_t allocator_entry() {
  const uint64_t end = torch_hooks != nullptr ? torch_hooks->code_end.load() : 0;
  if (end == 0) return 0;
  uint64_t entry = 0;
  walk_callers([&, frames = size_t{0}](const Caller& caller) mutable {
    if (caller.address < torch_hooks->code_start || caller.address >= end)
      return entry == 0 && ++frames < most_frames_to_allocator;
    entry = caller.function;
    return true;
  });
  return entry;
}

// Each request ends in a report, so memory that was given back under the same entry was given back for this
// very request, and not by empty_cache(). A failed cudaMalloc would be no sign: there is none under
// set_per_process_memory_fraction.
bool has_retried() {
  const uint64_t entry = std::exchange(gave_back_in, 0);
  return entry != 0 && entry == allocator_entry();
}

void note_totals(GpuTotals& gpu, int64_t bytes, size_t allocated, size_t reserved) {
  gpu.allocated.set(allocated);
  gpu.reserved.set(reserved);
  gpu.lowest.set(std::min<uint64_t>(gpu.lowest.get(), allocated));
  gpu.highest.set(std::max<uint64_t>(gpu.highest.get(), allocated));
  gpu.reports.add(1);
  gpu.requests.add(bytes > 0 ? 1 : 0);
}

// Under its mutex: the reports outside a window become one row.
void catch_up(TrackedGpu& gpu, const GpuTotals& totals) {
  if (std::exchange(gpu.reports_tracked, totals.reports.get()) != totals.reports.get())
    gpu.track.add(ticks_now(), totals.allocated.get(), totals.reserved.get(), false,
                  torch_hooks->longest_row);
}

void note_usage(uint32_t device, uint64_t address, int64_t bytes, size_t allocated,
                size_t reserved) noexcept {
  const bool retried = bytes > 0 && has_retried();
  TrackedGpu& gpu = torch_hooks->gpus[device];
  Ticks time = 0;
  try {
    const std::lock_guard lock(gpu.mutex);
    time = ticks_now();
    gpu.reports_tracked = gpu_totals[device].reports.get();
    gpu.track.add(time, allocated, reserved, retried, torch_hooks->longest_row);
  } catch (const std::bad_alloc&) {
    // The next report has the totals again.
  }
  if (torch_hooks->listener.changed != nullptr) torch_hooks->listener.changed(time, device, address, bytes);
}

[[gnu::noinline]] void on_usage_in_window(void* address, int64_t bytes, size_t allocated, size_t reserved,
                                          TorchDevice device) {
  if (!allocator_is_silenced.load(std::memory_order_relaxed))
    note_usage(device.ordinal(), reinterpret_cast<uint64_t>(address), bytes, allocated, reserved);
  gpu_totals[device.ordinal()].report_usage(address, bytes, allocated, reserved, device);
}

// It only ends in calls, and so needs no frame.
[[gnu::aligned(64)]] void on_usage(void* address, int64_t bytes, size_t allocated, size_t reserved,
                                   TorchDevice device) {
  GpuTotals& totals = gpu_totals[device.ordinal()];
  if (device.is_gpu()) [[likely]] {
    note_totals(totals, bytes, allocated, reserved);
    if (totals.tracks_levels.load(std::memory_order_acquire)) [[unlikely]]
      return on_usage_in_window(address, bytes, allocated, reserved, device);
  }
  totals.report_usage(address, bytes, allocated, reserved, device);
}

void on_refusal(int64_t bytes, size_t allocated, size_t reserved, TorchDevice device) {
  if (device.is_gpu()) ++torch_hooks->refusals;
  if (device.is_gpu() && !allocator_is_silenced) {
    gave_back_in = 0;
    recording::FailedAllocation row;
    row.device = device.ordinal();
    row.bytes = static_cast<uint64_t>(bytes);
    row.allocated = allocated;
    row.reserved = reserved;
    torch_hooks->listener.refused(std::move(row));
  }
  torch_hooks->report_refusal(bytes, allocated, reserved, device);
}

// Notes where the library's code is, and returns its path. Null if it is not among the new libraries.
const char* find_allocator_library() {
  struct Search {
    const char* path = nullptr;
    bool has_begun = false;
  } search;
  ::dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        Search& state = *static_cast<Search*>(data);
        if (!std::exchange(state.has_begun, true) &&
            torch_hooks->loads_seen.exchange(module->dlpi_adds) == module->dlpi_adds)
          return 1;
        if (!std::string_view(module->dlpi_name).ends_with(allocator_library)) return 0;
        for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          torch_hooks->code_start = module->dlpi_addr + segment.p_vaddr;
          torch_hooks->code_end = module->dlpi_addr + segment.p_vaddr + segment.p_memsz;
        }
        state.path = module->dlpi_name;
        return 1;
      },
      &search);
  return search.path;
}

}  // namespace

void watch_torch_allocator(const TorchListener& listener) {
  const double rate = ticks_are_tsc ? usual_tsc_rate : 1;
  torch_hooks = new TorchHooks{listener, static_cast<Ticks>(rate * longest_level_row.count())};
  for (GpuTotals& totals : gpu_totals) totals.tracks_levels = true;
}

void look_for_torch_allocator() noexcept try {
  if (torch_hooks == nullptr || torch_hooks->is_taken) return;
  const char* const path = find_allocator_library();
  if (path == nullptr || torch_hooks->is_taken.exchange(true)) return;
  const auto library = VendorLibrary::find_mapped(path);
  ReportUsage* report_usage = nullptr;
  if (library && library->bind(usage_symbol, report_usage) &&
      library->bind(refusal_symbol, torch_hooks->report_refusal)) {
    for (GpuTotals& totals : gpu_totals) totals.report_usage = report_usage;
    redirect_imports(std::array{Redirect(usage_symbol, on_usage), Redirect(refusal_symbol, on_refusal)});
  }
  ::dlerror();
} catch (const std::bad_alloc&) {
  // There are no totals, and the program goes on.
}

bool is_for_torch_segment() noexcept {
  return allocator_entry() != 0;
}

void note_memory_given_back() noexcept {
  gave_back_in = tracks_torch_levels() ? allocator_entry() : 0;
}

bool take_torch_levels(std::vector<recording::MemoryLevel>& rows) {
  // A lock is held for nanoseconds, unless its thread has been interrupted.
  constexpr int tries = 8;
  if (torch_hooks == nullptr || !torch_hooks->is_taken) return true;
  bool has_all = true;
  for (uint32_t device = 0; device < most_torch_gpus; ++device) {
    if (gpu_totals[device].reports.get() == 0) continue;
    TrackedGpu& gpu = torch_hooks->gpus[device];
    std::unique_lock lock(gpu.mutex, std::defer_lock);
    for (int tried = 0; !lock.try_lock() && tried < tries; ++tried) std::this_thread::yield();
    if (lock && !tracks_torch_levels()) catch_up(gpu, gpu_totals[device]);
    if (lock) gpu.track.move_to(rows, device);
    has_all &= lock.owns_lock();
  }
  return has_all;
}

void track_torch_levels(bool on) {
  if (torch_hooks == nullptr || tracks_torch_levels() == on) return;
  for (uint32_t device = 0; device < most_torch_gpus; ++device) {
    gpu_totals[device].tracks_levels = on;
    TrackedGpu& gpu = torch_hooks->gpus[device];
    if (const std::unique_lock lock(gpu.mutex, std::try_to_lock); lock && on)
      catch_up(gpu, gpu_totals[device]);
  }
}

TorchTotals take_torch_totals() {
  TorchTotals taken;
  if (torch_hooks == nullptr || !torch_hooks->is_taken) return taken;
  for (uint32_t device = 0; device < most_torch_gpus; ++device) {
    GpuTotals& gpu = gpu_totals[device];
    if (gpu.reports.get() == 0) continue;
    const uint64_t requests = gpu.requests.get();
    taken.has_allocated |= std::exchange(torch_hooks->gpus[device].requests_told, requests) != requests;
    const uint64_t now = gpu.allocated.get();
    const AllocatorTotals totals{std::min(gpu.lowest.get(), now), std::max(gpu.highest.get(), now),
                                 gpu.reserved.get(), torch_hooks->refusals};
    gpu.lowest.set(now);
    gpu.highest.set(now);
    if (!taken.fullest || totals.reserved > taken.fullest->reserved) taken.fullest = totals;
  }
  return taken;
}

void silence_torch_allocator() {
  allocator_is_silenced = true;
}

}  // namespace gpu_profile::memory
