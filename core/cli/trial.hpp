// What gpu-profile-trial, the program of gpu-profile doctor --job, does and prints.
#pragma once

#include <string_view>

namespace gpu_profile::trial {

inline constexpr std::string_view file = "gpu-profile-trial";
inline constexpr int kernels = 100;

// Each task prints one line: this, and then the encoded fields below.
inline constexpr std::string_view lead = "gpu-profile-found=";

inline constexpr const char* host = "host";
inline constexpr const char* system = "system";  // see system_text
inline constexpr const char* driver = "driver";  // such as "580.65.06, CUDA 13.0"
// The path that the plugin has given; empty if it has given none.
inline constexpr const char* collector = "collector";
// What the loader says, if that does not load.
inline constexpr const char* load_error = "load-error";
// Why it could not run its kernels; empty if it has.
inline constexpr const char* cuda_error = "cuda-error";

}  // namespace gpu_profile::trial
