#include "core/collector/sources/torch/torch_ranges.hpp"

#include <cstring>

#include "core/collector/event_pool.hpp"
#include "core/collector/registration_mutex.hpp"
#include "core/collector/sources/progress/step_events.hpp"
#include "core/collector/sources/torch/range_budget.hpp"
#include "core/vendor/redirect.hpp"

namespace gpu_profile::torch {
namespace {

constexpr const char* constructor_symbol = "_ZN2at14RecordFunctionC1ENS_11RecordScopeE";

// It is followed by `name_size` bytes of name, padded to a multiple of 8.
struct PooledEdge {
  // A longer name is cut. With this, the budget's worth of edges fits into the pool.
  static constexpr size_t longest_name = 256;
  Ticks time;
  uint64_t pairing;
  uint16_t name_size;
  recording::Edge edge;
  bool is_async;

  [[nodiscard]] size_t size() const { return sizeof(PooledEdge) + (name_size + size_t{7}) / 8 * 8; }
};

// A range may end on another thread, and out of order.
struct OpenRange final : ObserverContext {
  uint64_t pairing = 0;  // 0 unless it is recorded
  bool is_update = false, may_be_step = false;
};

// None of these is ever destroyed, since the program's threads make ranges until the very end. The pool is
// not that of NVTX, so that neither can fill the other's.
EventPool pool;
RangeBudget budget;
const Library* hooked = nullptr;
void (*torch_constructor)(RecordFunction*, Scope) = nullptr;
std::atomic<bool> is_on{false}, is_silenced{false};
std::atomic<uint64_t> last_pairing{0};
constinit thread_local EventPool::Cursor own_cursor{};

bool add_edge(PooledEdge edge, std::string_view name) {
  const int callers_errno = errno;
  EventPool::Cursor& cursor = own_cursor;
  std::byte* const place = pool.reserve(cursor, edge.size());
  errno = callers_errno;
  if (place == nullptr) return false;
  std::memcpy(::mempcpy(place, &edge, sizeof edge), name.data(), name.size());
  pool.commit(cursor, edge.size());
  return true;
}

std::unique_ptr<ObserverContext> begin_range(const RecordFunction& function) noexcept {
  const char* const text = hooked->name_of(function);
  const std::string_view name(text, ::strnlen(text, PooledEdge::longest_name));
  const bool is_recorded = is_on.load(std::memory_order_acquire) &&
                           !is_silenced.load(std::memory_order_relaxed) && budget.take(name);
  const bool is_update = name.starts_with(recording::optimizer_range);
  const bool may_be_step = steps_need_ranges.load(std::memory_order_acquire) && !hooked->is_async(function);
  std::unique_ptr<OpenRange> range(is_recorded || is_update || may_be_step ? new (std::nothrow) OpenRange
                                                                           : nullptr);
  if (!range) return nullptr;
  range->is_update = is_update && update_begins();
  range->may_be_step = may_be_step;
  if (may_be_step) step_range_begins(reinterpret_cast<uint64_t>(range.get()), name);
  if (!is_recorded) return range;
  const PooledEdge edge{ticks_now(), ++last_pairing, static_cast<uint16_t>(name.size()),
                        recording::Edge::start, hooked->is_async(function)};
  if (add_edge(edge, name)) range->pairing = edge.pairing;
  return range;
}

// Also after the window, so that a range that began in it has its true end.
void end_range(const RecordFunction& function, ObserverContext* context) noexcept {
  const auto* range = static_cast<OpenRange*>(context);
  if (range == nullptr) return;
  if (range->pairing != 0 && !is_silenced.load(std::memory_order_relaxed))
    add_edge({ticks_now(), range->pairing, 0, recording::Edge::end, false}, "");
  if (range->may_be_step) step_range_ends(reinterpret_cast<uint64_t>(range));
  if (range->is_update) update_ends(hooked->name_of(function));
}

// While any callback is registered, autograd copies the list twice for each node, which costs a launch-bound
// step about 1%. But a range takes its callbacks along as it is constructed, so ours need to be registered
// only for that moment. PyTorch takes a lock for it, which the child of a fork must not inherit.
[[gnu::noinline]] void construct_user_range(RecordFunction* range) {
  hooked->prepare_thread();
  const std::lock_guard lock(registration_mutex());
  const uint64_t callbacks = hooked->add_own_range_callbacks(begin_range, end_range);
  torch_constructor(range, Scope::user);
  hooked->remove_callbacks(callbacks);
}

void construct_range(RecordFunction* range, Scope scope) {
  if (scope == Scope::user && !is_silenced.load(std::memory_order_relaxed)) [[unlikely]]
    return construct_user_range(range);
  torch_constructor(range, scope);
}

}  // namespace

void hook_ranges(const VendorLibrary& mapped, const Library& library) {
  if (!pool.release_cursors_at_exit()) throw_errno("cannot make a key for threads");
  pool.use(*new EventPool::Storage);
  hooked = new Library(library);
  if (mapped.bind(constructor_symbol, torch_constructor) &&
      redirect_everywhere({constructor_symbol, construct_range}, reinterpret_cast<void*>(torch_constructor)))
    return;
  ::dlerror();
  const std::lock_guard lock(registration_mutex());
  hooked->add_range_callbacks(begin_range, end_range);
}

void record_ranges(bool on) {
  is_on = on;
}

void silence_ranges() {
  is_silenced = true;
}

void RangeReader::drain(Recorder& recorder, bool keeps, bool is_last) {
  // Each thread's edges come apart from the others', so an end may come before its start. But the start of
  // any range that has ended by now is in the pool.
  const Ticks whole_until = is_last ? UINT64_MAX : ticks_now();
  pool.drain([&](uint32_t thread, std::span<const std::byte> bytes) {
    for (PooledEdge edge{}; !bytes.empty(); bytes = bytes.subspan(edge.size())) {
      std::memcpy(&edge, bytes.data(), sizeof edge);
      held_.push_back({{.time = edge.time, .thread = thread, .edge = edge.edge, .pairing = edge.pairing},
                       {reinterpret_cast<const char*>(bytes.data()) + sizeof edge, edge.name_size},
                       edge.is_async});
    }
  });
  const Time now = monotonic_now();
  budget.refill(now - std::exchange(refilled_, now));
  const uint64_t lost = pool.take_dropped() + budget.take_refused();
  if (!keeps) return held_.clear();
  recorder.add_loss(recording::LossCause::framework, lost);

  std::stable_sort(held_.begin(), held_.end(), [](const Edge& a, const Edge& b) {
    return std::tie(a.row.time, a.row.edge) < std::tie(b.row.time, b.row.edge);
  });
  auto edge = held_.begin();
  for (; edge != held_.end() && edge->row.time < whole_until; ++edge) {
    edge->row.name = recorder.dictionary().id_of(edge->name);
    edge->row.domain =
        recorder.dictionary().id_of(edge->is_async ? recording::async_torch_domain : recording::torch_domain);
    recorder.batch().add(edge->row);
    recorder.write_if_large();
  }
  held_.erase(held_.begin(), edge);
}

}  // namespace gpu_profile::torch
