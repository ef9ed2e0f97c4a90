#include "core/collector/sources/torch/libtorch.hpp"

#include <array>
#include <climits>
#include <cstdlib>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/vendor/problem.hpp"

namespace gpu_profile::torch {
namespace {

// 2.0 and 2.1 have the same layouts. But there a callback makes each of NCCL's calls take a further stream
// from PyTorch's pool and synchronise it, which changes what the program does.
constexpr Version oldest_known{2, 2}, newest_known{2, 16};

// The number straight after `key`, which `text` is then moved past.
std::optional<int> number_after(std::string_view& text, std::string_view key) {
  const size_t place = text.find(key);
  if (place == std::string_view::npos) return std::nullopt;
  text.remove_prefix(place + key.size());
  return parse_number<int>(text.substr(0, text.find_first_not_of("0123456789")));
}

std::optional<Version> version_in(std::string_view text, std::string_view major_key,
                                  std::string_view minor_key) {
  const std::optional<int> major = number_after(text, major_key);
  const std::optional<int> minor = number_after(text, minor_key);
  return major && minor ? std::optional(Version{*major, *minor}) : std::nullopt;
}

std::string version_text(Version version) {
  return std::to_string(version.first) + "." + std::to_string(version.second);
}

CollectorProblem not_hooked(const std::string& cause) {
  return {"framework-unsupported",
          "PyTorch's own ranges are not recorded, since " + cause +
              ". The rest of the profile is whole. --gpu-profile=no-framework turns this note off."};
}

}  // namespace

// at::RecordFunctionCallback.
struct Library::Callback {
  static constexpr size_t scope_count = 10;

  StartCallback start;
  EndCallback end;
  double sampling_probability = 1;
  std::array<bool, scope_count> scopes{};
  bool needs_inputs = false, needs_outputs = false, needs_ids = false;

  Callback& with(Scope scope) {
    scopes.at(static_cast<size_t>(scope)) = true;
    return *this;
  }
};

// A wheel has version.py. The libtorch of C++ and of conda has only the headers.
std::optional<Version> version_beside(const std::string& library) {
  std::array<char, PATH_MAX> real{};
  const std::string path = ::realpath(library.c_str(), real.data()) != nullptr ? real.data() : library;
  for (const std::string& file : {path, library}) {
    const std::string above = file.substr(0, file.rfind('/') + 1) + "../";
    if (const auto found = version_in(read_small_file(above + "version.py"), "__version__ = '", "."))
      return found;
    for (const char* header : {"headeronly/version.h", "csrc/api/include/torch/version.h"}) {
      if (const auto found = version_in(read_small_file(above + "include/torch/" + header),
                                        "#define TORCH_VERSION_MAJOR ", "#define TORCH_VERSION_MINOR "))
        return found;
    }
  }
  return std::nullopt;
}

Library::Library(const VendorLibrary& mapped) {
  static_assert(sizeof(Callback) == 40 && std::is_trivially_copyable_v<Callback>, "It is passed by value.");
  const std::optional<Version> version = version_beside(mapped.path());
  if (!version) throw not_hooked("nothing beside " + mapped.path() + " tells PyTorch's version");
  if (*version < oldest_known || *version > newest_known) {
    throw not_hooked("this is PyTorch " + version_text(*version) + ", and gpu-profile knows " +
                     version_text(oldest_known) + " to " + version_text(newest_known));
  }
  if (mapped.bind("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add_global_callback_) &&
      mapped.bind("_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE", add_thread_callback_) &&
      mapped.bind("_ZN2at14removeCallbackEm", remove_callback_) &&
      mapped.bind("_ZN2at23isRecordFunctionEnabledEv", is_enabled_) &&
      mapped.bind("_ZNK2at14RecordFunction4nameEv", name_) &&
      mapped.bind("_ZNK2at14RecordFunction7isAsyncEv", is_async_))
    return;
  ::dlerror();
  throw not_hooked("this build of PyTorch " + version_text(*version) + " does not export its callbacks");
}

void Library::add_range_callbacks(StartCallback start, EndCallback end) const {
  add_global_callback_(Callback{start, end}.with(Scope::user));
}

uint64_t Library::add_own_range_callbacks(StartCallback start, EndCallback end) const {
  return add_thread_callback_(Callback{start, end}.with(Scope::user));
}

uint64_t Library::add_operator_callbacks(StartCallback start, EndCallback end) const {
  Callback callback{.start = start, .end = end, .needs_inputs = true};
  // The others are for phones and special builds, and each would cost autograd two allocations for every
  // node.
  return add_global_callback_(callback.with(Scope::function).with(Scope::backward).with(Scope::script));
}

}  // namespace gpu_profile::torch
