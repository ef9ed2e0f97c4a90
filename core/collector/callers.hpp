// Walks the native stack of the thread that asks, as an exception would. It takes a microsecond or two for
// each frame, so it is for hooks of calls that are slow or rare.
#pragma once

#include <unwind.h>

#include <array>
#include <cstdint>
#include <span>

namespace gpu_profile {

struct Caller {
  uint64_t address;   // inside the call instruction
  uint64_t function;  // where its function starts
};

// From the innermost frame outwards, for as long as `visit` returns true.
template <class Visit>
void walk_callers(Visit visit) {
  ::_Unwind_Backtrace(
      [](_Unwind_Context* frame, void* visitor) {
        const uint64_t next = ::_Unwind_GetIP(frame);
        const bool goes_on =
            next != 0 && (*static_cast<Visit*>(visitor))(Caller{next - 1, ::_Unwind_GetRegionStart(frame)});
        return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &visit);
}

// The addresses of a stack's frames, the innermost first. A deeper stack lacks its outer frames.
class NativeStack {
 public:
  static constexpr size_t most_frames = 64;

  void read() {
    size_ = 0;
    walk_callers([this](const Caller& caller) {
      addresses_[size_++] = caller.address;
      return size_ < most_frames;
    });
  }

  [[nodiscard]] std::span<const uint64_t> addresses() const { return std::span(addresses_).first(size_); }

 private:
  std::array<uint64_t, most_frames> addresses_{};
  size_t size_ = 0;
};

}  // namespace gpu_profile
