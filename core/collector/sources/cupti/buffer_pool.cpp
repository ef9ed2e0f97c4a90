#include "core/collector/sources/cupti/buffer_pool.hpp"

#include <algorithm>

#include "core/collector/doorbell.hpp"

namespace gpu_profile {

uint8_t* BufferPool::lend() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) free_.push_back(std::make_unique<Storage::element_type>());
  auto* buffer = reinterpret_cast<uint8_t*>(free_.back().get());
  loans_[buffer] = {std::move(free_.back()), ticks_now()};
  free_.pop_back();
  return buffer;
}

bool BufferPool::queue(std::span<uint8_t> filled) {
  const std::lock_guard lock(mutex_);
  if (queued_.size() >= max_queued) return false;
  queued_.push_back(filled);
  if (queued_.size() >= queued_to_wake) recorder_bell.ring();
  return true;
}

std::optional<std::span<uint8_t>> BufferPool::take() {
  const std::lock_guard lock(mutex_);
  if (queued_.empty()) return std::nullopt;
  const std::span<uint8_t> filled = queued_.front();
  queued_.pop_front();
  return filled;
}

void BufferPool::recycle(std::span<uint8_t> filled) {
  // Old records must not be taken for new ones while CUPTI has it again.
  std::fill(filled.begin(), filled.end(), 0);
  const std::lock_guard lock(mutex_);
  auto loan = loans_.extract(filled.data());
  if (loan && free_.size() < max_free) free_.push_back(std::move(loan.mapped().storage));
}

std::vector<BufferPool::Lent> BufferPool::loans() {
  const std::lock_guard lock(mutex_);
  std::vector<Lent> all;
  for (const auto& [buffer, loan] : loans_) all.push_back({loan.since, buffer});
  std::sort(all.begin(), all.end());
  return all;
}

bool BufferPool::copy_to(Lent lent, std::span<uint8_t> copy) {
  const std::lock_guard lock(mutex_);
  const auto loan = loans_.find(lent.buffer);
  if (loan == loans_.end() || loan->second.since != lent.since) return false;
  std::copy_n(lent.buffer, buffer_size, copy.begin());
  return true;
}

Ticks BufferPool::lent_at(uint8_t* buffer) {
  const std::lock_guard lock(mutex_);
  const auto loan = loans_.find(buffer);
  return loan == loans_.end() ? 0 : loan->second.since;
}

std::optional<Ticks> BufferPool::oldest_loan() {
  const std::lock_guard lock(mutex_);
  std::optional<Ticks> oldest;
  for (const auto& [buffer, loan] : loans_) oldest = std::min(oldest.value_or(loan.since), loan.since);
  return oldest;
}

}  // namespace gpu_profile
