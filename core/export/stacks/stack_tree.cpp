#include "core/export/stacks/stack_tree.hpp"

#include "core/model/samples.hpp"

namespace gpu_profile::exporting {

Index StackTree::below(Index caller, const Frame& frame) {
  const auto& [stored, id] = *frames_.try_emplace(frame, size_of(frames_)).first;
  const auto [known, is_new] = known_.try_emplace({caller, id}, size_of(nodes_));
  if (is_new) nodes_.push_back({caller, {id, &stored}});
  return known->second;
}

Index StackTree::sampled(Index stack_of_timeline) {
  return sampled_.of(Shared<Index>{stack_of_timeline, &stack_of_timeline}, [&](Index innermost) {
    Index stack = root;
    for (const Frame& frame : stack_at(timeline_, innermost)) stack = below(stack, frame);
    return stack;
  });
}

Index StackTree::within(Index caller, Index context, bool with_ranges) {
  const auto [known, is_new] = within_.try_emplace({caller, context, with_ranges}, caller);
  if (!is_new) return known->second;
  std::vector<const SliceContexts::Node*> path;
  for (; context != SliceContexts::outside; context = contexts_.nodes[context].parent)
    path.push_back(&contexts_.nodes[context]);
  for (; !path.empty(); path.pop_back()) {
    if (with_ranges || !path.back()->is_range())
      known->second = below(known->second, {path.back()->name, ""});
  }
  return known->second;
}

void StackTree::add(Index stack, Index thread, std::string_view kind, Measure measure, int64_t amount) {
  if (amount > 0) sums_[{thread, stack, kind}].at(static_cast<size_t>(measure)) += amount;
}

void StackTree::tell(Sink& sink) const {
  std::vector<Shared<Frame>> frames;
  for (const auto& [key, sums] : sums_) {
    const auto& [thread, stack, kind] = key;
    frames.clear();
    for (Index node = stack; node != root; node = nodes_[node].caller) frames.push_back(nodes_[node].frame);
    std::ranges::reverse(frames);
    sink.add_stack({frames, {thread, thread == no_index ? nullptr : &timeline_.threads[thread]}, kind, sums});
  }
}

}  // namespace gpu_profile::exporting
