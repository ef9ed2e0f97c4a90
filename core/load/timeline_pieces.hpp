// Puts in order the work and calls that have been read, and cuts pieces off them. Until then, a work's
// `launch` is its correlation id.
#pragma once

#include "core/model/timeline.hpp"

namespace gpu_profile {

// Sorts the calls, and points the work at them. Of a runtime call and the driver's inside it, that is the
// first.
void link_launches(Timeline& timeline);

// A thread's ranges come outer first, and stay so.
void sort_work_and_ranges(Timeline& timeline);

// Hands over a piece that ends at the last moment before `whole_until` at which no work runs, if there is
// one, and leaves what later pieces need.
void take_piece(Timeline& timeline, Time whole_until, const std::function<void(Timeline&)>& take);

}  // namespace gpu_profile
