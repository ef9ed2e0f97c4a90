// Catches calls of the CUDA driver. The runtime's calls end in these, whether the runtime is a library or is
// linked in, and whether it has started already or starts later.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {

// Each argument of a function that is caught is an integer or a pointer, and cuLaunchKernel has the most.
// Passing on this many words therefore passes on those of any.
using DriverWord = uintptr_t;
using DriverWords = std::array<DriverWord, 11>;
using DriverFunction = int(DriverWord, DriverWord, DriverWord, DriverWord, DriverWord, DriverWord, DriverWord,
                           DriverWord, DriverWord, DriverWord, DriverWord);

inline constexpr int driver_success = 0;

std::optional<VendorLibrary> mapped_driver();

// The ordinal of the calling thread's current GPU. Nothing if it has none, or before any hook is added.
std::optional<uint32_t> current_device();

struct DriverHook {
  const char* name;
  DriverFunction* own;
  DriverFunction** real;  // is set before `own` is first called
};

// As a source attaches. It passes over functions that the driver lacks. It adds none and returns false if the
// program, or a library that it preloads, wraps one of them itself, since our hook would bypass that. A
// function may have several hooks, of which the latest is called first.
bool add_driver_hooks(std::span<const DriverHook> hooks);

// Puts all that have been added in place. To be called once, inside cuInit.
void install_driver_hooks();

// Adds a hook for each row of `table`, which has a `name`. The hook calls `call(row, real, words)`.
template <const auto& table, auto call>
bool add_driver_hooks() {
  static std::array<DriverFunction*, table.size()> real{};
  return []<size_t... rows>(std::index_sequence<rows...> /*all*/) {
    return add_driver_hooks(std::array{DriverHook{
        table[rows].name, [](auto... words) { return call(table[rows], real[rows], DriverWords{words...}); },
        &real[rows]}...});
  }
  (std::make_index_sequence<table.size()>());
}

}  // namespace gpu_profile
