// CUPTI's calls for hardware counters, in a copy of it that has them.
#pragma once

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include <vector>

#include "core/vendor/vendor_library.hpp"

// The parameters of one of those calls, up to the field that was their last in CUPTI 12.6. CUPTI takes the
// sizes of earlier releases and refuses those of later ones, so the size in our headers will not do.
#define CUPTI_PARAMETERS(Type, last) gpu_profile::sized<Type>(CUPTI_PROFILER_STRUCT_SIZE(Type, last))

namespace gpu_profile {

template <class Parameters>
Parameters sized(size_t size) {
  Parameters parameters{};
  parameters.structSize = size;
  return parameters;
}

class ProfilerApi {
 public:
  // The first of these libraries that can sample. Throws CollectorProblem if none can.
  explicit ProfilerApi(const std::vector<std::string>& candidates);

  template <class Parameters>
  CUptiResult try_call(const char* function, Parameters& parameters) const {
    CUptiResult (*entry)(Parameters*) = nullptr;
    return library_.bind(function, entry) ? entry(&parameters) : CUPTI_ERROR_NOT_SUPPORTED;
  }

  // Throws CollectorProblem, with the cause and the fix.
  template <class Parameters>
  Parameters call(const char* function, Parameters parameters) const {
    check(function, try_call(function, parameters));
    return parameters;
  }
  void check(const std::string& function, CUptiResult result) const;

  // As CUPTI_API_VERSION.
  [[nodiscard]] uint32_t version() const;

  // On the clock that its samples have.
  [[nodiscard]] uint64_t timestamp() const;

 private:
  VendorLibrary library_;
};

}  // namespace gpu_profile
