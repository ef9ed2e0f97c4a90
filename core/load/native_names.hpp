// Names the frames of C, C++ and Fortran code, from the files that the program ran.
#pragma once

#include <span>

#include "core/base/fields.hpp"
#include "core/model/stack.hpp"

namespace gpu_profile {

// See recording::Frame.
struct NativeAddress {
  std::string_view module, build_id;
  uint64_t address = 0;
};

// The function at that address, and then those that are inlined there. If the module is missing or has been
// rebuilt, the one frame has the address for its name. From any thread; a process reads each module once.
Stack name_native_frame(const NativeAddress& frame);

// The same for a whole stack, the outermost frame first. With `under_python`, it leaves out the frames down
// to the interpreter's innermost, for which Python's own frames stand.
Stack name_native_stack(std::span<const NativeAddress> frames, bool under_python);

// A container's files go with it. So the names that have come from those since the last call are given here,
// as facts for the agent's recording.
Fields take_container_names();

// Makes the names among a recording's facts known to name_native_frame.
void adopt_container_names(const Fields& facts);

// Frees what has been read of the modules so far.
void forget_native_modules();

}  // namespace gpu_profile
