#include "core/analysis/watch/watched_line.hpp"

#include "core/load/native_names.hpp"
#include "core/model/standing.hpp"

namespace gpu_profile {
namespace {

// No collector samples more, and a forged file must not make the search for the user's frame take long.
constexpr size_t most_watched_frames = 512;

std::span<const KeptFrame> innermost_of(std::span<const KeptFrame> frames) {
  return frames.last(std::min(frames.size(), most_watched_frames));
}

Stack named_stack(const PulsedStack& sampled) {
  Stack stack;
  for (const KeptFrame& frame : innermost_of(sampled.python))
    stack.push_back({frame.function, frame.file, frame.line});
  std::vector<NativeAddress> addresses;
  for (const KeptFrame& frame : innermost_of(sampled.native))
    addresses.push_back({frame.file, frame.build_id, frame.address});
  for (Frame& frame : name_native_stack(addresses, !sampled.python.empty()))
    stack.push_back(std::move(frame));
  return stack;
}

}  // namespace

WatchedLine watched_line(const PulsedStack& sampled, const UserCode& user_code) {
  const Stack stack = named_stack(sampled);
  if (stack.empty()) return {};
  WatchedLine line{{}, kind_of(stack), shows_wait(stack)};
  const std::optional<size_t> own = own_frame(stack, user_code);
  std::optional<size_t> callee = line.kind.shown_by;
  if (own && callee <= own && !called_from(stack, *own).empty()) callee = *own + 1;
  line.place.words = words_for({stack, own}, callee);
  if (own) line.place.where = {stack[*own], stack};
  return line;
}

}  // namespace gpu_profile
