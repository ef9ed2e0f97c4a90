// gpu-profile-trial: launches some kernels through the driver alone, which compiles them itself. It always
// exits with 0, since doctor reads what it prints; see core/cli/trial.hpp.
#include <cuda.h>
#include <unistd.h>

#include "core/base/self.hpp"
#include "core/cli/system_text.hpp"
#include "core/cli/trial.hpp"
#include "core/session/placement_note.hpp"
#include "core/session/session.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {
namespace {

// PTX for an old GPU runs on every later one.
constexpr const char* trial_source =
    ".version 6.0\n.target sm_60\n.address_size 64\n.visible .entry gpu_profile_trial() { ret; }\n";

// Nothing if it loads.
std::optional<std::string> loader_error(const std::string& library) {
  if (::dlopen(library.c_str(), RTLD_LAZY) != nullptr) return std::nullopt;
  return ::dlerror();
}

class TrialDriver {
 public:
  explicit TrialDriver(const VendorLibrary& library) : library_(library) {}

  // Throws if it fails.
  template <class Function>
  void call(const char* name, auto... arguments) const {
    Function* function = nullptr;
    if (!library_.bind(name, function)) throw std::runtime_error(library_.path() + " has no " + name);
    const CUresult result = function(arguments...);
    if (result == CUDA_SUCCESS) return;
    decltype(cuGetErrorString)* describe = nullptr;
    const char* text = nullptr;
    if (library_.bind("cuGetErrorString", describe)) describe(result, &text);
    throw std::runtime_error(std::string(name) + " fails with error " + std::to_string(result) +
                             (text != nullptr ? " (" + std::string(text) + ")" : ""));
  }

 private:
  VendorLibrary library_;
};

// The release of the kernel's module is the word with dots in "NVRM version: ... 580.65.06  Release Build".
std::string driver_text(const TrialDriver& driver) {
  int version = 0;
  driver.call<decltype(cuDriverGetVersion)>("cuDriverGetVersion", &version);
  std::string cuda = "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  for (const std::string& word : split(read_small_file("/proc/driver/nvidia/version"), ' ')) {
    if (has_any(word, {"."}) && word.find_first_not_of("0123456789.") == std::string::npos)
      return word + ", " + cuda;
  }
  return cuda;
}

void run_kernels(const TrialDriver& driver) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  const int ordinal = parse_number<int>(environment_variable(device_variable).value_or("")).value_or(0);
  driver.call<decltype(cuInit)>("cuInit", 0U);
  driver.call<decltype(cuDeviceGet)>("cuDeviceGet", &device, ordinal);
  driver.call<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain", &context, device);
  driver.call<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent", context);
  driver.call<decltype(cuModuleLoadData)>("cuModuleLoadData", &module, trial_source);
  driver.call<decltype(cuModuleGetFunction)>("cuModuleGetFunction", &kernel, module, "gpu_profile_trial");
  for (int launched = 0; launched < trial::kernels; ++launched) {
    driver.call<decltype(cuLaunchKernel)>("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, nullptr,
                                          nullptr, nullptr);
  }
  driver.call<decltype(cuCtxSynchronize)>("cuCtxSynchronize");
}

Fields run_trial() {
  Fields found{{trial::host, host_name()}, {trial::system, system_text()}};
  try {
    const std::string name = "libcuda.so.1";
    const auto library = VendorLibrary::load(name);
    if (!library) throw std::runtime_error(loader_error(name).value_or(name + " does not load"));
    const TrialDriver driver(*library);
    found[trial::driver] = driver_text(driver);
    run_kernels(driver);
  } catch (const std::runtime_error& error) {
    found[trial::cuda_error] = error.what();
  }
  // The driver says nothing if it cannot load the collector.
  const std::string collector = environment_variable(cuda_injection_variable).value_or("");
  found[trial::collector] = collector;
  if (const auto error = collector.empty() ? std::nullopt : loader_error(collector))
    found[trial::load_error] = *error;
  return found;
}

}  // namespace
}  // namespace gpu_profile

int main() try {
  using namespace gpu_profile;
  write_all(STDOUT_FILENO, std::string(trial::lead) + encode_fields(run_trial()) + "\n");
  return 0;
} catch (const std::exception&) {
  return 1;
}
