#include "core/collector/sources/mpi/mpi_ledger.hpp"

namespace gpu_profile {

void MpiLedger::number(recording::MpiMessage& row) {
  const std::lock_guard lock(mutex_);
  number_while_locked(row);
}

void MpiLedger::number_while_locked(recording::MpiMessage& row) {
  using recording::MessageRole;
  const bool sends = row.role == MessageRole::send;
  row.sequence = 0;
  row.counted_since = began_;
  // A rank may send to itself.
  const uint64_t key = sends ? ~row.channel : row.channel;
  auto channel = channels_.find(key);
  if (channel == channels_.end()) {
    if (channels_.size() >= most_channels) return;
    channel = channels_.emplace(key, Channel{0, row.time}).first;
  }
  row.sequence = row.role == MessageRole::probe ? channel->second.count + 1 : ++channel->second.count;
  if (sends) row.counted_since = channel->second.first;
}

void MpiLedger::add(MpiWord handle, const MpiRequest& request) {
  const std::lock_guard lock(mutex_);
  // That many are left over from completions that we did not see.
  if (requests_.size() >= most_requests) requests_.clear();
  requests_.emplace(std::pair(handle, ++serial_), request);
}

void MpiLedger::forget(MpiWord handle) {
  const std::lock_guard lock(mutex_);
  if (const auto known = latest(handle, serial_); known != requests_.end()) requests_.erase(known);
}

std::optional<MpiRequest> MpiLedger::start(MpiWord handle, Ticks time) {
  const std::lock_guard lock(mutex_);
  const auto known = latest(handle, serial_);
  if (known == requests_.end() || !known->second.persists) return std::nullopt;
  MpiRequest& request = known->second;
  request.is_active = true;
  request.row.time = request.posted = time;
  if (request.row.role == recording::MessageRole::send && !request.is_void) number_while_locked(request.row);
  return request;
}

std::optional<MpiRequest> MpiLedger::complete(MpiWord handle, uint64_t serial) {
  const std::lock_guard lock(mutex_);
  const auto known = latest(handle, serial);
  if (known == requests_.end()) return std::nullopt;
  const MpiRequest before = known->second;
  known->second.is_active = false;
  if (!before.persists) requests_.erase(known);
  return before;
}

MpiLedger::Requests::iterator MpiLedger::latest(MpiWord handle, uint64_t serial) {
  const auto after = requests_.upper_bound({handle, serial});
  return after != requests_.begin() && std::prev(after)->first.first == handle ? std::prev(after)
                                                                               : requests_.end();
}

}  // namespace gpu_profile
