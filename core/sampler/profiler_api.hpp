// CUPTI's calls for hardware counters, in a copy of it that has them.
#pragma once

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include <vector>

#include "core/vendor/vendor_library.hpp"

// The parameters of one of those calls. CUPTI wants their size without the padding at the end.
#define CUPTI_PARAMETERS(Type) gpu_profile::sized<Type>(Type##_STRUCT_SIZE)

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

  // On the clock that its samples have.
  [[nodiscard]] uint64_t timestamp() const;

 private:
  VendorLibrary library_;
};

}  // namespace gpu_profile
