#include "core/sampler/profiler_api.hpp"

#include "core/vendor/problem.hpp"

namespace gpu_profile {
namespace {

VendorLibrary find_sampling_cupti(const std::vector<std::string>& candidates) {
  for (const std::string& candidate : candidates) {
    const auto library = VendorLibrary::load(candidate);
    void (*enable)() = nullptr;
    if (!library || !library->bind("cuptiPmSamplingEnable", enable)) continue;
    // CUPTI loads these by name, and would miss them or find another toolkit's.
    const std::string folder = library->path().substr(0, library->path().rfind('/'));
    for (const char* part : {"/libnvperf_host.so", "/libnvperf_target.so"})
      VendorLibrary::load(folder + part);
    return *library;
  }
  throw CollectorProblem("counters-unsupported",
                         "There are no hardware counters: they need the CUPTI of CUDA 12.6 or later, and "
                         "none was found that suits the driver. Set CUDA_HOME to such a toolkit; the program "
                         "may go on using its own.");
}

}  // namespace

ProfilerApi::ProfilerApi(const std::vector<std::string>& candidates)
    : library_(find_sampling_cupti(candidates)) {}

void ProfilerApi::check(const std::string& function, CUptiResult result) const {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
    throw CollectorProblem("counters-denied",
                           "There are no hardware counters: the driver keeps them for administrators. An "
                           "administrator can allow them by loading the nvidia module with "
                           "NVreg_RestrictProfilingToAdminUsers=0.");
  }
  if (result == CUPTI_ERROR_HARDWARE_BUSY || result == CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED ||
      (result == CUPTI_ERROR_INVALID_OPERATION && function == "cuptiPmSamplingEnable")) {
    throw CollectorProblem(
        "counters-busy",
        "There are no hardware counters: another tool holds them, such as DCGM, Nsight or "
        "another profile. An administrator can pause DCGM's with 'dcgmi profile --pause'.");
  }
  const char* name = "an unknown error";
  if (CUptiResult(*name_of)(CUptiResult, const char**) = nullptr;
      library_.bind("cuptiGetResultString", name_of))
    name_of(result, &name);
  const std::string evidence = function + " of " + library_.path() + " returned " + name;
  if (std::string_view(name).find("NOT_SUPPORTED") != std::string_view::npos) {
    throw CollectorProblem("counters-unsupported",
                           "There are no hardware counters: this GPU cannot sample them (" + evidence +
                               "). That takes a whole GPU of Turing or later, not one under MIG, vGPU or "
                               "confidential computing.");
  }
  throw CollectorProblem("counters-failed", "Hardware counters failed: " + evidence +
                                                ". Another tool may hold them, such as DCGM.");
}

uint32_t ProfilerApi::version() const {
  return call("cuptiGetVersion", uint32_t{0});
}

uint64_t ProfilerApi::timestamp() const {
  uint64_t now = 0;
  check("cuptiGetTimestamp", try_call("cuptiGetTimestamp", now));
  return now;
}

}  // namespace gpu_profile
