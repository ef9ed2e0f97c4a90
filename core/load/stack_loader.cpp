#include "core/load/stack_loader.hpp"

namespace gpu_profile {

Index StackLoader::node_of(const StackNode& node) {
  const auto [found, is_new] = known_.try_emplace(node, size_of(nodes_));
  if (is_new) nodes_.push_back(node);
  return found->second;
}

void StackLoader::add_frames(const std::vector<recording::Frame>& frames) {
  for (const recording::Frame& frame : frames) {
    if (frame.id == 0) continue;
    const Index node = node_of({by_id_[frame.caller], name_of_(strings_[frame.function]),
                                name_of_(strings_[frame.file]), frame.line, frame.address != 0});
    by_id_[frame.id] = node;
  }
}

Index StackLoader::stack_of(const recording::ThreadSample& sample) {
  return by_id_[sample.python != 0 ? sample.python : sample.native];
}

}  // namespace gpu_profile
