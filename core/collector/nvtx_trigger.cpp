#include "core/collector/nvtx_trigger.hpp"

#include "core/collector/doorbell.hpp"
#include "core/collector/nvtx_events.hpp"
#include "core/os/text.hpp"

namespace gpu_profile {

void NvtxTrigger::see(std::string_view name) {
  if (matches_.load(std::memory_order_relaxed) >= wanted_.occurrence) return;
  std::array<char, NvtxEvent::max_name_size + 1> terminated;
  terminated[name.copy(terminated.data(), NvtxEvent::max_name_size)] = '\0';
  if (!glob_matches(wanted_.glob, terminated.data()) || ++matches_ != wanted_.occurrence) return;
  fired_at_ = monotonic_now();
  fired_ticks_ = ticks_now();
  if (const auto start_tracing = on_fire.load()) start_tracing();
  recorder_bell.ring();
}

std::optional<Time> NvtxTrigger::fired_at() const {
  return fired_ticks_ != 0 ? std::optional(fired_at_.load()) : std::nullopt;
}

void SeenNames::add(std::string_view name) {
  constexpr size_t most_names = 20;
  name = name.substr(0, 80);
  std::string stem(name);
  std::erase_if(stem, [](char letter) { return letter >= '0' && letter <= '9'; });
  if (const auto known = first_and_last_.find(stem); known != first_and_last_.end()) {
    known->second.second = name;
  } else if (first_and_last_.size() < most_names && !name.empty()) {
    first_and_last_[stem] = {std::string(name), std::string(name)};
  }
}

std::string SeenNames::text() const {
  std::vector<std::string> names;
  for (const auto& [stem, ends] : first_and_last_) {
    names.push_back(ends.first == ends.second ? ends.first : ends.first + " ... " + ends.second);
  }
  return join(names, ", ");
}

}  // namespace gpu_profile
