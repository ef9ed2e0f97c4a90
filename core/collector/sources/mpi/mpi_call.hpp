// One traced call of MPI, on a thread of the program: its range, and a row for each message that it handles.
#pragma once

#include "core/collector/sources/mpi/mpi_ledger.hpp"
#include "core/vendor/mpi_functions.hpp"

namespace gpu_profile {

struct NvtxDomain;

// In every MPI, each argument of the traced functions is an integer or a pointer, and there are at most
// twelve. Passing on twelve words therefore passes on any of them, whatever its handles look like.
using MpiArguments = std::array<MpiWord, 12>;

// Never destroyed: the program calls MPI until the very end.
struct MpiTracing {
  MpiLibrary library;
  MpiLedger ledger;
  const NvtxDomain* domain = nullptr;
};

// It has no destructor, since an exception of the program's cannot be unwound by our copy of the C++ runtime.
class MpiCall {
 public:
  // Where the program ignores the statuses, `arguments` then point at ours.
  MpiCall(MpiTracing& tracing, const MpiFunction& function, MpiArguments& arguments) noexcept;
  // Has to follow, with what MPI returned.
  void end(int result) noexcept;

 private:
  // A halo exchange in three dimensions has 52. More than these are kept on the heap.
  static constexpr size_t usual_requests = 64;

  template <class Value>
  [[nodiscard]] Value* pointer(int place) const;
  [[nodiscard]] int number(int place) const;
  [[nodiscard]] MpiWord handle(const std::byte* requests, size_t index) const;
  [[nodiscard]] bool has_range() const;
  bool keep_requests_and_statuses();
  [[nodiscard]] bool has_succeeded() const;

  void note_posted();
  [[nodiscard]] MpiRequest make_request(recording::MessageRole role, const MpiGroup& group) const;
  void note_started();
  void note_completed();
  void complete_request(int index, size_t status);
  void complete(MpiRequest request, const std::byte* status);
  void store(recording::MpiMessage row);
  void record_polls();

  MpiTracing& tracing_;
  const MpiFunction& function_;
  MpiArguments& arguments_;
  Ticks start_ = 0;
  bool is_followed_ = false, is_recorded_ = false;
  uint64_t serial_ = 0;
  size_t requests_ = 0;
  std::byte* heap_ = nullptr;
  std::byte* handles_ = nullptr;  // as they were before the call
  alignas(MpiWord) std::array<std::byte, usual_requests*(sizeof(MpiWord) + MpiLibrary::largest_status)> room_;
};

}  // namespace gpu_profile
