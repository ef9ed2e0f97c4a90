// Between the simulated driver's parts.
#pragma once

#include "tests/sim/gpu.hpp"

namespace sim {

void open_device(int ordinal);
Tracer* attached_tracer();
// The handles 0 to 2 stand for default streams.
Stream stream_of(uintptr_t handle);

// Runs `body` with the call's correlation id. As with PyTorch, some calls that launch nothing come first.
void api_call(bool driver, uint32_t id, const std::function<void(uint32_t)>& body);

using EndGivenStart = std::function<Time(Time)>;
EndGivenStart lasting(Time duration);
std::shared_ptr<Work> new_work(Work::Kind kind, Stream stream, uint32_t correlation);
void submit(const std::shared_ptr<Work>& work, EndGivenStart end_given_start);

bool is_captured(Stream stream);
void capture_kernel(const char* name, const std::function<EndGivenStart()>& prepare);
// As the simulated runtime does it.
void have_driver_launch(Graph instance);

}  // namespace sim

// Their header is not among the toolkit's basic ones.
extern "C" [[gnu::visibility("default")]] int cuProfilerStart();
extern "C" [[gnu::visibility("default")]] int cuProfilerStop();
