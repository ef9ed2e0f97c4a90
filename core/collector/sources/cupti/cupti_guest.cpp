#include "core/collector/sources/cupti/cupti_guest.hpp"

#include <cmath>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

namespace gpu_profile {
namespace {

uint64_t wall_clock() {
  return static_cast<uint64_t>(wall_now().count());
}

template <class Record>
std::vector<size_t> start_and_end() {
  return {offsetof(Record, start), offsetof(Record, end)};
}

// Where each kind of record has its times. Null for a kind that is not listed.
const std::vector<size_t>* times_in(CUpti_ActivityKind kind) {
  using Kernel = CUpti_ActivityKernel8;
  static const auto& places = *new std::map<CUpti_ActivityKind, std::vector<size_t>>{
      {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
       {offsetof(Kernel, start), offsetof(Kernel, end), offsetof(Kernel, completed), offsetof(Kernel, queued),
        offsetof(Kernel, submitted)}},
      {CUPTI_ACTIVITY_KIND_MEMCPY, start_and_end<CUpti_ActivityMemcpy5>()},
      {CUPTI_ACTIVITY_KIND_MEMCPY2, start_and_end<CUpti_ActivityMemcpyPtoP4>()},
      {CUPTI_ACTIVITY_KIND_MEMSET, start_and_end<CUpti_ActivityMemset4>()},
      {CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS, start_and_end<CUpti_ActivityMemDecompress>()},
      {CUPTI_ACTIVITY_KIND_RUNTIME, start_and_end<CUpti_ActivityAPI>()},
      {CUPTI_ACTIVITY_KIND_DRIVER, start_and_end<CUpti_ActivityAPI>()},
      {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, start_and_end<CUpti_ActivitySynchronization>()},
      {CUPTI_ACTIVITY_KIND_OVERHEAD, start_and_end<CUpti_ActivityOverhead>()},
      {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, start_and_end<CUpti_ActivityUnifiedMemoryCounter2>()},
      {CUPTI_ACTIVITY_KIND_MARKER, {offsetof(CUpti_ActivityMarker2, timestamp)}},
      {CUPTI_ACTIVITY_KIND_MEMORY2, {offsetof(CUpti_ActivityMemory3, timestamp)}},
      {CUPTI_ACTIVITY_KIND_MARKER_DATA, {}},
      {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, {}},
      {CUPTI_ACTIVITY_KIND_DEVICE, {}},
      {CUPTI_ACTIVITY_KIND_CONTEXT, {}},
      {CUPTI_ACTIVITY_KIND_STREAM, {}},
      {CUPTI_ACTIVITY_KIND_NAME, {}}};
  const auto found = places.find(kind);
  return found == places.end() ? nullptr : &found->second;
}

CUpti_ActivityKind kind_of(const uint8_t* record) {
  return reinterpret_cast<const CUpti_Activity*>(record)->kind;
}

}  // namespace

void CuptiGuest::set_callbacks(Callbacks callbacks) {
  const std::lock_guard lock(mutex_);
  if (callbacks.complete != callbacks_.complete) hand_back();
  callbacks_ = callbacks;
  if (!kinds_.empty()) take_buffer();
}

void CuptiGuest::set_clock(CUpti_TimestampCallbackFunc read) {
  const std::lock_guard lock(mutex_);
  clock_ = read != nullptr ? read : wall_clock;
  first_reading_ = last_reading_ = read_clocks();
  // The processor may reorder readings of its counter by a few ticks.
  constexpr Ticks slack = 1000;
  const Ticks before = ticks_now();
  const uint64_t theirs = clock_();
  same_clock_ = theirs + slack >= before && theirs <= ticks_now() + slack;
}

bool CuptiGuest::can_have(CUpti_ActivityKind kind) const {
  const std::lock_guard lock(mutex_);
  // These two replace the kernel records that we need.
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) return false;
  return same_clock_ || times_in(kind) != nullptr;
}

void CuptiGuest::set_kind(CUpti_ActivityKind kind, bool on) {
  // CUPTI may return a buffer a few periods after it was lent.
  constexpr size_t remembered_periods = 8;
  const std::lock_guard lock(mutex_);
  if (!on) {
    if (kinds_.erase(kind) > 0 && kinds_.empty()) periods_.back().until = ticks_now();
    return;
  }
  if (kinds_.empty()) periods_.push_back({ticks_now(), UINT64_MAX, {}});
  if (periods_.size() > remembered_periods) periods_.pop_front();
  kinds_.insert(kind);
  periods_.back().kinds.insert(kind);
  // CUPTI gives these with the waits for them. They may hold a time, which older ones have no place for.
  if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION && same_clock_)
    periods_.back().kinds.insert(CUPTI_ACTIVITY_KIND_CUDA_EVENT);
  take_buffer();
}

bool CuptiGuest::wants_buffer(Ticks lent) const {
  const std::lock_guard lock(mutex_);
  return period_at(lent) != nullptr;
}

void CuptiGuest::offer(std::span<const uint8_t> record, Ticks lent) {
  const std::lock_guard lock(mutex_);
  const Period* period = period_at(lent);
  if (period == nullptr || !period->kinds.contains(kind_of(record.data()))) return;
  if (used_ + record.size() > buffer_.size()) hand_back();
  take_buffer();
  if (used_ + record.size() > buffer_.size()) return;
  std::memcpy(&buffer_[used_], record.data(), record.size());
  if (!same_clock_) convert_times(&buffer_[used_]);
  used_ += record.size();
}

void CuptiGuest::hand_back() {
  const std::lock_guard lock(mutex_);
  const std::span<uint8_t> filled = std::exchange(buffer_, {});
  if (!filled.empty()) callbacks_.complete(nullptr, 0, filled.data(), filled.size(), std::exchange(used_, 0));
  if (!filled.empty() && !kinds_.empty()) take_buffer();
}

// While it traces, the guest always has a buffer out, as it would with CUPTI: torch.profiler takes
// having none to mean that there are no records, and does not even flush.
void CuptiGuest::take_buffer() {
  if (!buffer_.empty() || callbacks_.request == nullptr || callbacks_.complete == nullptr) return;
  uint8_t* bytes = nullptr;
  size_t size = 0;
  size_t max_records = 0;
  callbacks_.request(&bytes, &size, &max_records);
  if (bytes != nullptr) buffer_ = {bytes, size};
}

const CuptiGuest::Period* CuptiGuest::period_at(Ticks time) const {
  for (const Period& period : periods_) {
    if (time >= period.from && time <= period.until) return &period;
  }
  return nullptr;
}

CuptiGuest::Reading CuptiGuest::read_clocks() const {
  // The tightest of a few tries is taken, in case the thread is interrupted between the clocks.
  constexpr int tries = 4;
  Reading best{};
  Ticks best_gap = UINT64_MAX;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const Ticks before = ticks_now();
    const uint64_t theirs = clock_();
    if (const Ticks gap = ticks_now() - before; gap < best_gap)
      best = {before + (best_gap = gap) / 2, theirs};
  }
  return best;
}

void CuptiGuest::convert_times(uint8_t* record) {
  const std::vector<size_t>* places = times_in(kind_of(record));
  if (places == nullptr) return;
  for (const size_t place : *places) {
    uint64_t time = 0;
    std::memcpy(&time, record + place, sizeof time);
    if (time == 0) continue;
    if (time >= last_reading_.ours || last_reading_.ours == first_reading_.ours)
      last_reading_ = read_clocks();
    const auto difference = [](uint64_t later, uint64_t earlier) {
      return static_cast<double>(static_cast<int64_t>(later - earlier));
    };
    const double rate = difference(last_reading_.theirs, first_reading_.theirs) /
                        difference(last_reading_.ours, first_reading_.ours);
    time = last_reading_.theirs +
           static_cast<uint64_t>(std::llround(difference(time, last_reading_.ours) * rate));
    std::memcpy(record + place, &time, sizeof time);
  }
}

std::set<CUpti_ActivityKind> CuptiGuest::kinds() const {
  const std::lock_guard lock(mutex_);
  return kinds_;
}

CuptiGuest::Callbacks CuptiGuest::callbacks() const {
  const std::lock_guard lock(mutex_);
  return callbacks_;
}

CUpti_TimestampCallbackFunc CuptiGuest::clock() const {
  const std::lock_guard lock(mutex_);
  return clock_;
}

}  // namespace gpu_profile
