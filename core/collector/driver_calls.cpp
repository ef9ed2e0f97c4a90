#include "core/collector/driver_calls.hpp"

#include <algorithm>
#include <atomic>
#include <tuple>
#include <vector>

#include "core/collector/callers.hpp"
#include "core/vendor/redirect.hpp"

namespace gpu_profile {
namespace {

struct HookedFunction {
  const char* name;
  DriverFunction *of_driver, *own;
};
// It is whole before the first hook is in place, and is never freed.
auto& driver_hooks = *new std::vector<HookedFunction>;

std::atomic<int (*)(int*)> get_context_device{nullptr};

struct DriverLookUp {
  const char* name;  // its arguments are (name, &function, ...)
};
constexpr std::array<DriverLookUp, 2> driver_look_ups{{{"cuGetProcAddress"}, {"cuGetProcAddress_v2"}}};

// A runtime that starts later asks the driver for its functions, and is told the addresses that it exports.
int look_up_in_driver(const DriverLookUp& /*row*/, DriverFunction* real, const DriverWords& words) {
  const int result = std::apply(real, words);
  auto* const function = reinterpret_cast<DriverFunction**>(words[1]);
  if (result != driver_success || function == nullptr) return result;
  const auto hook = std::ranges::find(driver_hooks, *function, &HookedFunction::of_driver);
  if (hook != driver_hooks.end()) *function = hook->own;
  return result;
}

bool is_wrapped(const char* name, const VendorLibrary& driver) {
  const auto first = VendorLibrary::find_exporting(name);
  return first && first->path() != driver.path();
}

// An address in the module that has called cuInit, and so has looked up its functions already.
const void* caller_of_driver() {
  const void* found = nullptr;
  bool has_passed_driver = false;
  walk_callers([&](const Caller& caller) {
    const auto* address = reinterpret_cast<const void*>(caller.address);
    const std::string module = module_name(address);
    const bool is_drivers = module.starts_with("libcuda.so");
    // The driver may run its own code through the C library's pthread_once.
    const bool is_c_library = module.starts_with("libc.") || module.starts_with("libpthread.");
    if (has_passed_driver && !is_drivers && !is_c_library) found = address;
    has_passed_driver |= is_drivers;
    return found == nullptr;
  });
  return found;
}

}  // namespace

std::optional<VendorLibrary> mapped_driver() {
  return VendorLibrary::find_mapped("libcuda.so.1");
}

std::optional<uint32_t> current_device() {
  const auto get_device = get_context_device.load();
  int device = 0;
  if (get_device == nullptr || get_device(&device) != driver_success) return std::nullopt;
  return static_cast<uint32_t>(device);
}

bool add_driver_hooks(std::span<const DriverHook> hooks) {
  const std::optional<VendorLibrary> driver = mapped_driver();
  if (int (*get_device)(int*) = nullptr;
      driver && get_context_device == nullptr && driver->bind("cuCtxGetDevice", get_device))
    get_context_device = get_device;
  const auto wraps = [&](const auto& row) { return is_wrapped(row.name, *driver); };
  if (!driver || std::ranges::any_of(hooks, wraps) || std::ranges::any_of(driver_look_ups, wraps))
    return false;
  for (const DriverHook& hook : hooks) {
    if (!driver->bind(hook.name, *hook.real)) continue;
    const auto known = std::ranges::find_if(
        driver_hooks, [&](const HookedFunction& one) { return std::string_view(one.name) == hook.name; });
    if (known == driver_hooks.end()) {
      driver_hooks.push_back({hook.name, *hook.real, hook.own});
    } else {
      *hook.real = std::exchange(known->own, hook.own);
    }
  }
  return true;
}

void install_driver_hooks() {
  const bool has_hooks = !driver_hooks.empty() && add_driver_hooks<driver_look_ups, look_up_in_driver>();
  // Or the program would find the failure to bind a function that an older driver lacks.
  ::dlerror();
  if (!has_hooks) return;
  std::vector<Redirect> redirects;
  std::vector<std::pair<void*, void*>> pointers;
  for (const HookedFunction& hook : driver_hooks) {
    const Redirect& redirect = redirects.emplace_back(hook.name, hook.own);
    pointers.emplace_back(reinterpret_cast<void*>(hook.of_driver), redirect.replacement);
    redirect_export(redirect, pointers.back().first);
  }
  redirect_imports(redirects);
  redirect_runtime_pointers(pointers, caller_of_driver());
}

}  // namespace gpu_profile
