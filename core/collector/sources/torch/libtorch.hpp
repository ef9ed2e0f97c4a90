// The binding to PyTorch's RecordFunction callbacks. It needs no header of PyTorch's, and so has copies of a
// few of its layouts, which are those of ATen/record_function.h in each version that it accepts.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/vendor/vendor_library.hpp"

namespace gpu_profile::torch {

inline constexpr const char* library_name = "libtorch_cpu.so";

struct RecordFunction;  // at::RecordFunction

// at::ObserverContext: what a start callback leaves for the end callback. PyTorch deletes it.
struct ObserverContext {
  ObserverContext() = default;
  ObserverContext(const ObserverContext&) = delete;
  ObserverContext& operator=(const ObserverContext&) = delete;
  virtual ~ObserverContext() = default;
};

// at::RecordScope.
enum class Scope : uint8_t { function = 0, backward = 1, script = 2, user = 7 };

using StartCallback = std::unique_ptr<ObserverContext> (*)(const RecordFunction&);
using EndCallback = void (*)(const RecordFunction&, ObserverContext*);

using Version = std::pair<int, int>;  // major and minor

// From the files that were installed with the library at that path.
std::optional<Version> version_beside(const std::string& library);

class Library {
 public:
  // Throws a CollectorProblem unless it is of a version that is known.
  explicit Library(const VendorLibrary& mapped);

  // For the user's scope. It may be called from any thread, also inside a callback or a range, and holds for
  // all threads from their next range on.
  void add_range_callbacks(StartCallback start, EndCallback end) const;
  // The same for the calling thread alone. It may wait for the dynamic loader, unless prepare_thread() has
  // been called on this thread.
  [[nodiscard]] uint64_t add_own_range_callbacks(StartCallback start, EndCallback end) const;
  void prepare_thread() const { is_enabled_(); }
  // For all threads' operators, nodes and TorchScript's functions, with their inputs.
  [[nodiscard]] uint64_t add_operator_callbacks(StartCallback start, EndCallback end) const;
  void remove_callbacks(uint64_t handle) const { remove_callback_(handle); }

  [[nodiscard]] const char* name_of(const RecordFunction& function) const { return name_(&function); }
  // Whether it stands for something that goes on beside the thread that began it.
  [[nodiscard]] bool is_async(const RecordFunction& function) const { return is_async_(&function); }

 private:
  struct Callback;

  uint64_t (*add_global_callback_)(Callback) = nullptr;
  uint64_t (*add_thread_callback_)(Callback) = nullptr;
  void (*remove_callback_)(uint64_t) = nullptr;
  bool (*is_enabled_)() = nullptr;
  const char* (*name_)(const RecordFunction*) = nullptr;
  bool (*is_async_)(const RecordFunction*) = nullptr;
};

}  // namespace gpu_profile::torch
