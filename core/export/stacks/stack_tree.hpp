// One rank's sums by stack, thread and kind. A stack is made of sampled frames, slices and GPU work.
#pragma once

#include "core/export/sink.hpp"
#include "core/export/stacks/contexts.hpp"

namespace gpu_profile::exporting {

class StackTree {
 public:
  static constexpr Index root = 0;

  StackTree(const Timeline& timeline, const SliceContexts& contexts)
      : timeline_(timeline), contexts_(contexts) {}

  // Each of these returns a stack, which lies below `caller` where it takes one.
  Index below(Index caller, const Frame& frame);
  Index sampled(Index stack_of_timeline);
  Index within(Index caller, Index context, bool with_ranges);

  // `thread` may be no_index. `kind` has to outlive this object.
  void add(Index stack, Index thread, std::string_view kind, Measure measure, int64_t amount);

  void tell(Sink& sink) const;

 private:
  struct Node {
    Index caller = root;
    Shared<Frame> frame;
  };

  const Timeline& timeline_;
  const SliceContexts& contexts_;
  std::map<Frame, Index> frames_;
  std::vector<Node> nodes_{Node()};
  std::map<std::pair<Index, Index>, Index> known_;  // by caller and frame
  Memo<Index> sampled_;
  std::map<std::tuple<Index, Index, bool>, Index> within_;
  std::map<std::tuple<Index, Index, std::string_view>, decltype(StackEvent::sums)>
      sums_;  // the thread is first
};

}  // namespace gpu_profile::exporting
