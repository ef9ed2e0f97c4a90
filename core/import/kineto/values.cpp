#include "core/import/kineto/values.hpp"

#include "core/base/clock.hpp"
#include "core/base/text.hpp"
#include "core/import/kineto/loose_json.hpp"
#include "core/vendor/traced_calls.hpp"

namespace gpu_profile::kineto {

using recording::Memory;

std::optional<int> rank_number(std::string_view text) {
  const int64_t number = scaled_decimal(text).value_or(-1);
  return number >= 0 && number < importing::most_ranks ? std::optional(static_cast<int>(number))
                                                       : std::nullopt;
}

uint32_t small_number(std::string_view text) {
  return static_cast<uint32_t>(scaled_decimal(text).value_or(0));
}

uint32_t id_number(std::string_view text) {
  const auto number = scaled_decimal(text.substr(text.rfind(' ') + 1));
  return static_cast<uint32_t>(number ? static_cast<uint64_t>(*number) : recording::checksum(text) >> 33);
}

std::optional<int64_t> nanoseconds_of(std::string_view microseconds) {
  const auto time = scaled_decimal(microseconds, 3);
  return time && std::abs(*time) < never.count() / 2 ? time : std::nullopt;
}

bool is_kept_call(std::string_view name) {
  name = plain_call_name(name);
  // Kineto calls what is newer than itself INVALID, and cudaLaunchKernelExC is often among that.
  if (!name.starts_with("hip")) return is_traced_call(name) || name == "INVALID";
  // HIP has CUDA's verbs, some of them behind other words: hipExtModuleLaunchKernel.
  for (const std::string_view word : {"hip", "Ext", "Hcc", "Drv", "Module"}) {
    if (name.starts_with(word)) name.remove_prefix(word.size());
  }
  return is_traced_call(std::string("cu").append(name));
}

std::pair<Memory, Memory> copy_ends(std::string_view name) {
  const auto memory = [](std::string_view side) {
    const auto has = [&](const char* word) { return side.find(word) != std::string_view::npos; };
    if (has("Pageable")) return Memory::pageable;
    if (has("Pinned")) return Memory::pinned;
    if (has("Managed")) return Memory::managed;
    if (has("Host")) return Memory::host;
    return has("Device") || has("Array") ? Memory::device : Memory::unknown;
  };
  if (name.find("PtoP") != std::string_view::npos) return {Memory::device, Memory::peer};
  const size_t arrow = name.find(name.starts_with("Copy") ? "To" : "->");
  if (arrow == std::string_view::npos) return {Memory::unknown, Memory::unknown};
  return {memory(name.substr(0, arrow)), memory(name.substr(arrow))};
}

std::string_view plain_thread_name(std::string_view name) {
  const size_t open = name.find('(');
  if (!name.starts_with("thread ") || open == std::string_view::npos || !name.ends_with(')')) return name;
  return name.substr(open + 1, name.size() - open - 2);
}

}  // namespace gpu_profile::kineto
