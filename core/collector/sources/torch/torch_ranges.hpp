// The ranges that PyTorch marks by itself, on their way from the program's threads into a recording.
#pragma once

#include "core/collector/recorder.hpp"
#include "core/collector/sources/torch/libtorch.hpp"

namespace gpu_profile::torch {

// Once in a process, from a thread that may ask the dynamic loader.
void hook_ranges(const VendorLibrary& mapped, const Library& library);

// While it is off, ranges only tell the steps.
void record_ranges(bool on);

// For good, and without a lock.
void silence_ranges();

class RangeReader {
 public:
  // Moves the ranges' edges and the count of their losses into the recorder, or else throws them away.
  void drain(Recorder& recorder, bool keeps, bool is_last);

 private:
  struct Edge {
    recording::RangeEdge row;  // without its ids
    std::string name;
    bool is_async = false;
  };

  std::vector<Edge> held_;
  Time refilled_ = monotonic_now();
};

}  // namespace gpu_profile::torch
