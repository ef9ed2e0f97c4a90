// The windows of a profile, and what each process has of them.
#pragma once

#include "core/model/inventory.hpp"
#include "core/model/timeline.hpp"

namespace gpu_profile {

// The agents' or, with none, those that the options and the ranks' triggers make; each ending no
// later than the job. With --gpu-profile-keep, only what every rank still has.
std::vector<Window> settle_windows(const Inventory& inventory);

// Where one process's part of a window begins and ends.
struct WindowCut {
  Interval edges;
  bool starts_by_launch = false, ends_by_launch = false;
  Interval host_span{-never, never};  // from the first launch of the window's work to its end

  // Each removes what lies outside. Calls stay, since the work points at them.
  void trim_work(Timeline& timeline) const;
  void trim_slices(Timeline& timeline) const;
};

// The time in which no cut can fall.
Interval inside_of_window(const ProcessInfo& process, const Window& window, const Settings& settings);

// Leaves in `timeline`, which has all that was recorded around the window, only what belongs to it.
//
// At an edge that the program raised, work belongs to the window by when it was launched, and the
// rank is cut at its own trigger or else at its nearest step boundary. At any other edge, by when it ran.
WindowCut cut_to_window(Timeline& timeline, const ProcessInfo& process, const Window& window,
                        const Settings& settings);

}  // namespace gpu_profile
