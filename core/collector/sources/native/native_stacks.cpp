#include "core/collector/sources/native/native_stacks.hpp"

namespace gpu_profile {

struct NativeStacks::Parts {
  bool was_cut = false;
};

NativeStacks::NativeStacks() : parts_(std::make_unique<Parts>()) {}
NativeStacks::~NativeStacks() = default;

std::vector<SeenFrame> NativeStacks::look(uint32_t /*thread*/, std::optional<BlockedAt> /*blocked*/) {
  parts_->was_cut = false;
  return {};
}

bool NativeStacks::was_cut() const {
  return parts_->was_cut;
}

void NativeStacks::forget(uint32_t /*thread*/) {}

}  // namespace gpu_profile
