// Which stream waits for which: the driver's calls that record an event, or make a stream wait for one.
// CUPTI has records of these too, but it then looks at every call of CUDA, which slows a launch-bound PyTorch
// program by a quarter.
#pragma once

#include "core/collector/source.hpp"

namespace gpu_profile {

std::unique_ptr<Source> attach_streams_source(Hub& hub);
void silence_streams();

}  // namespace gpu_profile
