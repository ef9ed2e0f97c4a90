// The kinds of thing that a host does while its GPU waits, and how a stack shows them.
#pragma once

#include <string_view>

#include "core/model/stack.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile {

// Each has its own advice. Several may share one of the reports' reasons.
enum class Activity : uint8_t {
  code,
  before_call,  // it runs native code that could not be sampled, and only its next call of CUDA is known
  loading,      // the data loader makes the batch in this process
  awaiting_workers,
  starting_workers,
  other_loader,
  collecting,
  awaiting_gil,
  compiling,
  tuning,
  saving,
  io,
  event_loop,
  lock,
  sleep,
  subprocess,
  other_ranks,
  awaiting_cpu,
  allocating,
  emptying_cache,
};

// "data-loader", as the reports have it.
std::string_view reason_of(Activity activity);

// Whether it holds the host up wherever that happens to be, so that the place says little.
bool strikes_anywhere(Activity activity);

// Whether a server that has nothing to do may look like this. Some wait for requests by spinning.
bool may_await_requests(Activity activity);

// What a stack alone says.
struct StackKind {
  Activity activity = Activity::code;
  std::optional<size_t> shown_by{};  // the frame
  // Its innermost frame is of a library that hands work to threads of its own. Waiting for those is no lock.
  bool may_await_helpers = false;
  bool is_event_loop = false;  // that of asyncio, with no coroutine running
};
StackKind kind_of(const Stack& stack);

// What a thread's state says, where its stack shows no activity.
Activity activity_of_state(recording::ThreadState state, const StackKind& kind, bool mostly_runs);

// The place of the frame in which a data loader's worker asks for a batch, or else of the worker's loop.
// Nothing for a stack that is not a worker's.
std::optional<size_t> worker_frame(const Stack& stack);

}  // namespace gpu_profile
