#include "core/collector/sources/memory/memory_source.hpp"

#include <cerrno>
#include <mutex>
#include <utility>

#include "core/base/self.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/cupti/cupti_source.hpp"
#include "core/collector/sources/memory/allocation_log.hpp"
#include "core/collector/sources/memory/driver_hooks.hpp"
#include "core/collector/sources/memory/level_writer.hpp"
#include "core/collector/sources/memory/refusals.hpp"
#include "core/collector/sources/memory/torch_allocator.hpp"
#include "core/collector/sources/python/find_python.hpp"

namespace gpu_profile::memory {
namespace {

// A job that has hung or gone idle must not go on growing its recording.
constexpr Time longest_repeat_pause = 5s;

// What the hooks need. It is set before the first of them is in place, and is never freed.
struct MemoryHooks {
  bool logs = false;
  bool torch_caches = true;  // else each tensor is a block of the driver's
  Refusals refusals;
  std::atomic<bool> has_managed_memory{false};
};
MemoryHooks* memory_hooks = nullptr;
std::atomic<bool> memory_is_silenced{false};

recording::Allocator allocator_of(DriverMemory kind) {
  return kind == DriverMemory::managed ? recording::Allocator::managed : recording::Allocator::device;
}

// PyTorch reports the tensors in its segments itself, and tries again if it is refused one.
bool is_segment(DriverMemory kind) {
  return kind != DriverMemory::pooled && memory_hooks->torch_caches && is_for_torch_segment();
}

void on_granted(DriverMemory kind, uint64_t address, uint64_t bytes) {
  if (memory_is_silenced) return;
  if (kind != DriverMemory::pooled) look_for_torch_allocator();
  if (!memory_hooks->logs || kind == DriverMemory::physical || bytes == 0 || is_segment(kind)) return;
  if (kind == DriverMemory::managed && !memory_hooks->has_managed_memory.exchange(true))
    begin_tracing_pages();
  log_allocation({.time = ticks_now(),
                  .device = current_ordinal(),
                  .allocator = allocator_of(kind),
                  .address = address,
                  .bytes = static_cast<int64_t>(bytes)});
}

void on_refused(DriverMemory kind, uint64_t bytes) {
  if (memory_is_silenced) return;
  look_for_torch_allocator();
  if (is_segment(kind)) return;
  recording::FailedAllocation row;
  row.device = current_ordinal();
  row.allocator = allocator_of(kind);
  row.bytes = bytes;
  memory_hooks->refusals.add(std::move(row));
}

void on_freeing(DriverMemory kind, uint64_t address) {
  if (memory_is_silenced || address == 0) return;
  if (kind != DriverMemory::pooled) note_memory_given_back();
  if (memory_hooks->logs && kind != DriverMemory::physical)
    log_allocation({.time = ticks_now(), .allocator = recording::Allocator::device, .address = address});
}

void on_tensor_changed(Ticks time, uint32_t device, uint64_t address, int64_t bytes) {
  log_allocation({.time = time, .device = device, .address = address, .bytes = bytes});
}

void on_tensor_refused(recording::FailedAllocation row) {
  const int callers_errno = errno;
  memory_hooks->refusals.add(std::move(row));
  errno = callers_errno;
}

class MemorySource final : public Source {
 public:
  explicit MemorySource(Hub& hub) : hub_(hub), recorder_(hub.recorder) {
    const auto uncached = environment_variable("PYTORCH_NO_CUDA_MEMORY_CACHING");
    const bool reads_stacks = hub.settings.memory || !hub.settings.no_stacks;
    memory_hooks =
        new MemoryHooks{hub.settings.memory, !uncached || *uncached == "0", Refusals(reads_stacks)};
    if (reads_stacks) cpython::prepare_own_stacks();
    if (hub.settings.memory) {
      prepare_allocation_log(cpython::find_python().runtime.has_value());
    }
    if (!hub.settings.no_framework)
      watch_torch_allocator({hub.settings.memory ? on_tensor_changed : nullptr, on_tensor_refused});
    look_for_torch_allocator();
    if (!hook_driver_memory({on_granted, on_refused, on_freeing}) && hub.settings.memory) {
      recorder_.add_problem(
          {"allocations-not-traced",
           "cudaMalloc and its kin are not recorded, since another library wraps the driver's "
           "memory functions. To see them, take that library out of LD_PRELOAD."});
    }
    if (hub.settings.memory) read_page_records([this](const CUpti_Activity& record) { pages_.add(record); });
  }

  void start_at_once() override { switch_log(); }
  void start() override { set_started(true); }
  void stop() override { set_started(false); }

  void drain(const Drain& drain) override {
    set_started(is_started_);
    if (!recorder_.is_open()) return;
    const bool is_last = drain.occasion == Drain::Occasion::last;
    // The first drain after a stop has the end of the window.
    const bool keeps = has_traced_.exchange(false) || traces();
    drain_levels(keeps, drain.occasion == Drain::Occasion::write);
    if (hub_.settings.memory) {
      allocations_.drain(recorder_, native_, keeps && !is_reduced_, is_last);
      drain_pages();
    }
    memory_hooks->refusals.drain(recorder_, native_, is_last);
  }

  void add_to_pulse(PulseParts& parts) override {
    const TorchTotals totals = take_torch_totals();
    if (totals.has_allocated) allocated_ = monotonic_now();
    parts.vitals.allocator = totals.fullest;
    parts.vitals.progressed = std::max(parts.vitals.progressed, allocated_);
  }

  void finish() override { read_page_records({}); }

 private:
  // A trigger on one of the program's threads starts tracing before we are told.
  [[nodiscard]] bool traces() const { return is_started_ || hub_.sources.wants_tracing(); }

  void set_started(bool started) {
    is_reduced_ = is_reduced(hub_.settings);
    if (is_started_.exchange(started)) has_traced_ = true;
    switch_log();
  }

  // Under a lock, so that the latest answer holds.
  void switch_log() {
    const std::lock_guard lock(switching_);
    const bool is_on = traces();
    if (is_on) has_traced_ = true;
    track_torch_levels(is_on);
    log_allocations(is_on && !is_reduced_);
  }

  void drain_levels(bool keeps, bool is_write) {
    const Ticks now = ticks_now();
    std::vector<recording::MemoryLevel> rows;
    const bool has_all = take_torch_levels(rows);
    levels_.add(rows, has_all ? now : 0, keeps, recorder_.batch());
    if (keeps && is_write && recorder_.time_without_work() <= longest_repeat_pause)
      levels_.repeat_levels(recorder_.batch());
  }

  void drain_pages() {
    const std::vector<recording::PageActivity> runs = pages_.take();
    if (is_reduced_) return;
    for (const recording::PageActivity& run : runs) recorder_.batch().add(run);
    const std::string refusal = has_told_of_pages_ ? "" : why_pages_are_not_traced();
    if (refusal.empty()) return;
    has_told_of_pages_ = true;
    recorder_.add_problem(
        {"pages-not-traced",
         "Unified memory's page faults and migrations are not recorded, since CUPTI refused: " + refusal +
             ". It does so in some virtual machines and sandboxes, and for GPUs that cannot "
             "reach each other's memory; there, let each task see only one GPU."});
  }

  Hub& hub_;
  Recorder& recorder_;
  std::atomic<bool> is_started_{false}, is_reduced_{false};
  std::atomic<bool> has_traced_{false};  // at some time since the last drain
  std::mutex switching_;
  LevelWriter levels_;
  NativeFrames native_;
  PageRuns pages_;
  AllocationReader allocations_{pages_};
  bool has_told_of_pages_ = false;
  std::optional<Time> allocated_;
};

}  // namespace
}  // namespace gpu_profile::memory

namespace gpu_profile {

std::unique_ptr<Source> attach_memory_source(Hub& hub) {
  return hub.sources.may_trace() ? std::make_unique<memory::MemorySource>(hub) : nullptr;
}

void silence_memory() {
  memory::memory_is_silenced = true;
  memory::silence_torch_allocator();
}

}  // namespace gpu_profile
