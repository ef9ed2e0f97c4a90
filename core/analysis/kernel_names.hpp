// Kernel names for people, and what a name says about its kernel.
#pragma once

#include <string>
#include <string_view>

namespace gpu_profile {

// `name` itself if it is not a mangled C++ name.
std::string demangle(const std::string& name);

// A demangled name without its return type, parameters, namespaces and lambdas. Template arguments
// stay, since in PyTorch's generic kernels they name the operation.
std::string shorten_kernel_name(std::string_view demangled);

// Whether the kernel moves data between ranks: NCCL's, NVSHMEM's, and well-known custom all-reduces.
bool is_communication_kernel(std::string_view demangled);

}  // namespace gpu_profile
