// Decides which rank each process of the exports is, and puts them on one clock.
#pragma once

#include "core/import/nsys/capture.hpp"

namespace gpu_profile::nsys {

struct CapturedJob {
  std::vector<Capture> captures;
  int world_size = 0;
  Span span;                       // of all events, on the wall clock
  Time largest_shift{0};           // of any host's clock
  std::vector<std::string> notes;  // what the user should know of these decisions
};

// `captures` is not empty. Throws if they cannot be of one job.
CapturedJob arrange_captures(std::vector<Capture> captures);

}  // namespace gpu_profile::nsys
