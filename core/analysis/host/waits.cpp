#include "core/analysis/host/waits.hpp"

#include "core/base/text.hpp"
#include "core/vendor/traced_calls.hpp"

namespace gpu_profile {
namespace {

// The call that is under way as a gap begins may be followed by this many of other threads.
constexpr size_t most_calls_before_gap = 4;

}  // namespace

std::optional<Interval> wait_for_copy(const Timeline& piece, const GpuWork& copy) {
  if (copy.kind != WorkKind::copy || copy.launch == no_index) return std::nullopt;
  const WorkConfig& config = piece.configs[copy.config];
  if (!config.touches_host()) return std::nullopt;
  const Slice& call = piece.calls[copy.launch];
  if (const Index next = copy.launch + 1;
      next < size_of(piece.calls) && piece.calls[next].thread == call.thread &&
      piece.names[piece.calls[next].name].ends_with("StreamSynchronize")) {
    // What the host does between the two is no waiting.
    const Interval synchronising = piece.calls[next].span;
    return Interval{synchronising.start - call.span.length(), synchronising.end};
  }
  const bool blocks = config.to == recording::Memory::pageable || !has_any(piece.names[call.name], {"Async"});
  return blocks ? std::optional(call.span) : std::nullopt;
}

const CallsInGap& CallFinder::find(const Timeline& piece, Interval gap, Index launch, Index other_thread) {
  for (size_t name = roles_.size(); name < piece.names.size(); ++name) {
    roles_.push_back(piece.names[name].ends_with("Synchronize") ? Role::synchronises
                     : is_allocator_call(piece.names[name])     ? Role::allocates
                                                                : Role::other);
  }
  found_.allocating.clear();
  found_.waiting = nullptr;
  const Index thread = piece.calls[launch].thread;
  for (size_t before = 0; launch > 0 && before < most_calls_before_gap;) {
    const Slice& call = piece.calls[--launch];
    const bool began_before = call.span.start <= gap.start;
    before += began_before ? 1 : 0;
    if (call.thread != thread && call.thread != other_thread) continue;
    const Role role = roles_[call.name];
    if (role == Role::allocates && call.span.end > gap.start)
      found_.allocating.push_back(call.span.within(gap));
    if (!began_before) continue;
    if (role != Role::other && call.span.end >= gap.start) {
      found_.waiting = &call;
      found_.waits_to_free = role == Role::allocates;
    }
    break;
  }
  return found_;
}

}  // namespace gpu_profile
