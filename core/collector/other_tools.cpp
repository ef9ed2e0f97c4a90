#include "core/collector/other_tools.hpp"

#include <unwind.h>

#include <vector>

#include "core/base/self.hpp"
#include "core/session/injection.hpp"
#include "core/vendor/redirect.hpp"

namespace gpu_profile {
namespace {

// If CUPTI itself is initialising CUDA, the module that called CUPTI.
std::optional<std::string> cupti_client_on_stack() {
  std::vector<void*> frames;
  frames.reserve(64);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* list) {
        auto& addresses = *static_cast<std::vector<void*>*>(list);
        addresses.push_back(reinterpret_cast<void*>(_Unwind_GetIP(context)));
        return addresses.size() < addresses.capacity() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  bool in_cupti = false;
  for (const void* frame : frames) {
    const std::string module = module_name(frame);
    if (in_cupti && !module.starts_with("libcupti") && !module.starts_with("libc.")) return module;
    in_cupti |= module.starts_with("libcupti");
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> earlier_tool() {
  const auto injected = injected_tool(environment_variable);
  return injected ? injected : cupti_client_on_stack();
}

}  // namespace gpu_profile
