#include "core/collector/sources/mpi/mpi_call.hpp"

#include <cstring>

#include "core/collector/sources/nvtx/nvtx_events.hpp"
#include "core/collector/sources/nvtx/nvtx_handlers.hpp"
#include "core/collector/sources/progress/step_events.hpp"

namespace gpu_profile {
namespace {

using recording::MessageRole;
using Does = MpiFunction::Does;

// The places that these arguments have in all functions that have them.
constexpr int mpi_peer_place = 3, mpi_tag_place = 4, mpi_index_place = 2, mpi_indices_place = 3;
// Polls with no more between them are one wait, which the last one's range covers. It is 1 to 4 us.
constexpr Ticks longest_gap_between_polls = 4000;

struct FailedPolls {
  Ticks first, last_end;
};
constinit thread_local FailedPolls failed_polls{};

uint64_t message_channel(uint64_t communicator, int from, int to, int tag) {
  return mpi_hash(
      {communicator, static_cast<uint64_t>(from), static_cast<uint64_t>(to), static_cast<uint64_t>(tag)});
}

}  // namespace

template <class Value>
Value* MpiCall::pointer(int place) const {
  return std::bit_cast<Value*>(arguments_[static_cast<size_t>(place)]);
}

int MpiCall::number(int place) const {
  return static_cast<int>(arguments_[static_cast<size_t>(place)]);
}

MpiWord MpiCall::handle(const std::byte* requests, size_t index) const {
  const size_t size = tracing_.library.abi().request_size;
  MpiWord read = 0;
  std::memcpy(&read, requests + index * size, size);
  return read;
}

bool MpiCall::has_range() const {
  return !function_.polls && !function_.persists && function_.does != Does::free;
}

MpiCall::MpiCall(MpiTracing& tracing, const MpiFunction& function, MpiArguments& arguments) noexcept
    : tracing_(tracing), function_(function), arguments_(arguments) {
  const bool is_blocking_collective = function.does == Does::collective && function.request < 0;
  is_followed_ = tracing.library.is_known() && (nvtx_recording || !is_blocking_collective) &&
                 keep_requests_and_statuses();
  if (is_followed_ && function.does == Does::free) tracing.ledger.forget(handle(handles_, 0));
  // Its range needs the communicator even if it never returns.
  const MpiGroup group = tracing.library.is_known() && is_blocking_collective
                             ? tracing.library.describe(arguments[static_cast<size_t>(function.communicator)])
                             : MpiGroup();
  const uint64_t communicator = is_followed_ ? group.id : 0;
  if (is_blocking_collective) {
    note_collective(
        {.name = function.name, .communicator = group.id, .size = static_cast<uint32_t>(group.size)});
  } else if (!function.polls) {
    note_communication(function.does == Does::send || function.does == Does::receive ||
                       function.does == Does::exchange);
  }
  is_recorded_ = has_range();
  start_ = is_recorded_ ? push_own_range(tracing.domain, function.name, communicator) : ticks_now();
  if (function.polls && start_ - failed_polls.last_end < longest_gap_between_polls)
    start_ = failed_polls.first;
}

// Returns false if the arguments are such that MPI will refuse them, or if there is no memory.
bool MpiCall::keep_requests_and_statuses() {
  const MpiAbi& abi = tracing_.library.abi();
  const bool takes_requests = function_.request >= 0 && function_.communicator < 0;
  if (takes_requests) {
    const int count = function_.request == 0 ? 1 : number(0);
    if (count <= 0 || pointer<std::byte>(function_.request) == nullptr) return false;
    requests_ = static_cast<size_t>(count);
  }
  if (requests_ > usual_requests) {
    heap_ = static_cast<std::byte*>(std::malloc(requests_ * (sizeof(MpiWord) + MpiLibrary::largest_status)));
    if (heap_ == nullptr) return false;
  }
  handles_ = heap_ != nullptr ? heap_ : room_.data();
  if (takes_requests)
    std::memcpy(handles_, pointer<std::byte>(function_.request), requests_ * abi.request_size);
  serial_ = tracing_.ledger.serial();
  if (function_.status < 0) return true;
  MpiWord& statuses = arguments_[static_cast<size_t>(function_.status)];
  if (statuses == abi.status_ignore)
    statuses = std::bit_cast<MpiWord>(handles_ + requests_ * sizeof(MpiWord));
  return statuses != 0;
}

void MpiCall::end(int result) noexcept {
  const int callers_errno = errno;
  if (has_range()) pop_own_range(tracing_.domain);
  try {
    if (is_followed_ && result == 0 && has_succeeded()) {
      if (function_.communicator >= 0) note_posted();
      if (function_.does == Does::start) note_started();
      if (function_.does >= Does::all) note_completed();
    }
  } catch (const std::bad_alloc&) {
    // The message stays unmatched.
  }
  if (function_.polls) failed_polls = {start_, is_recorded_ ? 0 : ticks_now()};
  std::free(heap_);
  errno = callers_errno;
}

bool MpiCall::has_succeeded() const {
  return function_.flag < 0 || *pointer<int>(function_.flag) != 0;
}

MpiRequest MpiCall::make_request(MessageRole role, const MpiGroup& group) const {
  const MpiLibrary& library = tracing_.library;
  MpiRequest request{
      .posted = start_, .rank = group.rank, .persists = function_.persists, .is_active = !function_.persists};
  recording::MpiMessage& row = request.row;
  row.time = start_;
  if (group.id == 0) return request;
  row.role = role;
  row.communicator = group.id;
  row.size = static_cast<uint32_t>(group.size);
  if (role == MessageRole::receive || role == MessageRole::probe) return request;
  const bool is_root = function_.root_count >= 0 && number(function_.communicator - 1) == group.rank;
  if (const int count = is_root ? function_.root_count : function_.count; count >= 0)
    row.bytes = library.bytes_of(number(count), arguments_[static_cast<size_t>(count) + 1]);
  if (role == MessageRole::collective)
    row.channel = mpi_hash({group.id, recording::checksum(function_.name)});
  if (role != MessageRole::send) return request;
  request.is_void = number(mpi_peer_place) == library.abi().proc_null;
  row.channel = message_channel(group.id, group.rank, number(mpi_peer_place), number(mpi_tag_place));
  return request;
}

void MpiCall::note_posted() {
  const MpiGroup group = tracing_.library.describe(arguments_[static_cast<size_t>(function_.communicator)]);
  const bool blocks = function_.request < 0;
  const auto post = [&](MessageRole role) {
    MpiRequest request = make_request(role, group);
    const bool is_known =
        request.row.role == MessageRole::send || request.row.role == MessageRole::collective;
    if (is_known && request.is_active && !request.is_void) {
      tracing_.ledger.number(request.row);
      if (!blocks) store(request.row);
    }
    if (!blocks) return tracing_.ledger.add(handle(pointer<std::byte>(function_.request), 0), request);
    complete(request, function_.status >= 0 ? pointer<std::byte>(function_.status) : nullptr);
  };
  const Does does = function_.does;
  if (does == Does::send || does == Does::exchange) post(MessageRole::send);
  if (does == Does::receive || does == Does::exchange) post(MessageRole::receive);
  if (does == Does::probe) post(MessageRole::probe);
  if (does == Does::collective) post(blocks ? MessageRole::blocking : MessageRole::collective);
}

void MpiCall::note_started() {
  for (size_t index = 0; index < requests_; ++index) {
    const MpiWord before = handle(handles_, index),
                  after = handle(pointer<std::byte>(function_.request), index);
    const std::optional<MpiRequest> request = tracing_.ledger.start(before, start_);
    if (!request) continue;
    if (request->row.role == MessageRole::send && !request->is_void) store(request->row);
    // Open MPI replaces a request whose last message it still holds.
    if (after == before) continue;
    tracing_.ledger.forget(before);
    tracing_.ledger.add(after, *request);
  }
}

void MpiCall::note_completed() {
  if (function_.does == Does::any) return complete_request(*pointer<int>(mpi_index_place), 0);
  const bool is_some = function_.does == Does::some;
  const int count = is_some ? *pointer<int>(mpi_index_place) : static_cast<int>(requests_);
  for (int done = 0; done < count; ++done)
    complete_request(is_some ? pointer<int>(mpi_indices_place)[done] : done, static_cast<size_t>(done));
}

// MPI_UNDEFINED is negative.
void MpiCall::complete_request(int index, size_t status) {
  const auto place = static_cast<size_t>(index);
  if (place >= requests_) return;
  const MpiWord before = handle(handles_, place);
  // One that is null, or that persists, stays as it is.
  const bool was_freed = before != handle(pointer<std::byte>(function_.request), place);
  const std::optional<MpiRequest> request = tracing_.ledger.complete(before, serial_);
  if (request && request->persists != was_freed) {
    if (request->is_active)
      complete(*request, pointer<std::byte>(function_.status) + status * tracing_.library.abi().status_size);
  } else if (was_freed) {
    store({.completes = 1});
  }
}

// Only the status says whom a receive was from, and with which tag.
void MpiCall::complete(MpiRequest request, const std::byte* status) {
  recording::MpiMessage& row = request.row;
  if (request.is_void) return;
  if (row.role == MessageRole::receive || row.role == MessageRole::probe) {
    std::array<int, 2> source_and_tag{};
    std::memcpy(&source_and_tag, status + tracing_.library.abi().source_in_status, sizeof source_and_tag);
    const auto [source, tag] = source_and_tag;
    // The status of a blocking call does not say whether it was cancelled, and it cannot have been.
    if (source < 0 || tag < 0 || (function_.request >= 0 && tracing_.library.was_cancelled(status))) return;
    row.channel = message_channel(row.communicator, source, request.rank, tag);
    tracing_.ledger.number(row);
  }
  if (!is_recorded_) record_polls();
  row.posted_before = function_.request < 0 ? 0 : start_ - std::min(request.posted, start_);
  row.completes = 1;
  store(row);
}

void MpiCall::store(recording::MpiMessage row) {
  if (!is_recorded_) record_polls();
  row.time = start_;
  store_mpi_message(row);
}

void MpiCall::record_polls() {
  is_recorded_ = true;
  start_ = record_own_range(tracing_.domain, function_.name, start_);
}

}  // namespace gpu_profile
