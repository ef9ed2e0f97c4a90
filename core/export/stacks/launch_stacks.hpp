// Finds the stacks from which a rank's GPU work was launched.
#pragma once

#include "core/analysis/host/lines/threads.hpp"
#include "core/export/selection.hpp"
#include "core/export/stacks/contexts.hpp"

namespace gpu_profile::exporting {

// Launches that are alike in all that is known of each. Its stacks are places in Timeline::stacks.
struct LaunchSite {
  Index config = 0;
  Index thread = no_index;  // no_index if they were not recorded
  Index context = SliceContexts::outside;
  Time time{0};  // of the work that is selected
  int64_t kernels = 0;
  std::map<Index, int64_t> stacks{};  // how often each was seen launching
  Index outer_frames = 0;             // with none: the frames under which they were all launched, or 0
};

// The thread whose stack stands for that one's. PyTorch's autograd thread has no Python frames, and stands at
// those of the thread that waits for it.
Index thread_behind(Index thread, const SampledThreads& samples, const RangeTree& tree);

std::vector<LaunchSite> find_launch_sites(const Selection& selection, const SliceContexts& contexts,
                                          const SampledThreads& samples);

}  // namespace gpu_profile::exporting
