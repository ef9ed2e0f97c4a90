#include "core/collector/sources/torch/torch_operators.hpp"

#include <pthread.h>

#include <cerrno>
#include <cstdlib>

#include "core/base/descriptor.hpp"
#include "core/collector/registration_mutex.hpp"
#include "core/collector/sources/torch/operator_thread.hpp"

namespace gpu_profile::torch {
namespace {

struct OperatorHook {
  Library library;
  OperatorBinding binding;
  OperatorCommons commons;
  pthread_key_t thread_key{};
  // These two are guarded by registration_mutex.
  std::optional<uint64_t> callbacks{};
  bool list_is_gone = false;
};

// None of these is ever destroyed, since the program's threads run operators until the very end.
EventPool pool_of_operators;
std::atomic<OperatorHook*> operator_hook{nullptr};
std::atomic<bool> operators_are_on{false}, operators_are_silenced{false};
constinit thread_local OperatorThread* own_operators = nullptr;

bool records_operators() {
  return operators_are_on.load(std::memory_order_acquire) &&
         !operators_are_silenced.load(std::memory_order_relaxed);
}

// A thread of the program does it, since PyTorch would first set up its state for any other, which may wait
// for the dynamic loader.
void remove_operator_callbacks(OperatorHook& hook) {
  const std::unique_lock lock(registration_mutex(), std::try_to_lock);
  if (!lock || records_operators() || !hook.callbacks || hook.list_is_gone) return;
  hook.library.remove_callbacks(*hook.callbacks);
  hook.callbacks.reset();
}

std::unique_ptr<ObserverContext> begin_operator(const RecordFunction& function) noexcept {
  OperatorHook& hook = *operator_hook.load(std::memory_order_acquire);
  try {
    if (!records_operators()) {
      remove_operator_callbacks(hook);
      return nullptr;
    }
    OperatorThread*& thread = own_operators;
    if (thread == nullptr) {
      thread = new OperatorThread(hook.commons);
      ::pthread_setspecific(hook.thread_key, thread);
    }
    thread->begin(hook.binding.call_of(function));
  } catch (const std::exception&) {
    pool_of_operators.count_dropped();
  }
  return nullptr;
}

// Also after the window, so that an operator that began in it has its true end.
void end_operator(const RecordFunction& function, ObserverContext* /*context*/) noexcept {
  OperatorThread* const thread = own_operators;
  if (thread == nullptr || operators_are_silenced.load(std::memory_order_relaxed)) return;
  const int callers_errno = errno;
  thread->end(&function);
  errno = callers_errno;
}

// With registration_mutex held, since PyTorch takes a lock for this, which the child of a fork must not
// inherit.
void add_operator_callbacks() {
  OperatorHook* const hook = operator_hook;
  if (hook != nullptr && records_operators() && !hook->callbacks && !hook->list_is_gone)
    hook->callbacks = hook->library.add_operator_callbacks(begin_operator, end_operator);
}

}  // namespace

void hook_operators(const VendorLibrary& mapped, const Library& library) {
  const OperatorBinding binding(mapped, library);
  auto* const hook =
      new OperatorHook{library, binding, {pool_of_operators, binding.values, binding.counters}};
  errno = ::pthread_key_create(&hook->thread_key, [](void* thread) {
    own_operators = nullptr;
    delete static_cast<OperatorThread*>(thread);
  });
  if (errno != 0) throw_errno("cannot make a key for threads");
  pool_of_operators.use(*new EventPool::Storage);
  operator_hook = hook;
  // PyTorch's list of callbacks exists after this, so it is destroyed only once our handler has run.
  library.prepare_thread();
  std::ignore = std::atexit([] {
    const std::lock_guard lock(registration_mutex());
    operator_hook.load()->list_is_gone = true;
  });
  const std::lock_guard lock(registration_mutex());
  add_operator_callbacks();
}

void record_operators(const std::function<bool()>& is_wanted) {
  const std::lock_guard lock(registration_mutex());
  operators_are_on = is_wanted();
  add_operator_callbacks();
}

void silence_operators() {
  operators_are_silenced = true;
}

EventPool* operator_pool() {
  return operator_hook != nullptr ? &pool_of_operators : nullptr;
}

}  // namespace gpu_profile::torch
