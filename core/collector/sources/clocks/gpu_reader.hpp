// Asks NVML for a GPU's clock and memory, for its health, and for what its hardware can do. Any of these
// calls may stall.
#pragma once

#include "core/base/fields.hpp"
#include "core/recording/memory_records.hpp"
#include "core/session/pulse.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {

class GpuReader {
 public:
  using Handle = void*;

  // Finds all its functions here, so that no later call needs the dynamic loader. Nothing if there is no
  // NVML.
  static std::optional<GpuReader> load();

  // The others need this to have succeeded.
  [[nodiscard]] bool initialise() const { return initialise_() == 0; }
  [[nodiscard]] std::optional<Handle> find(const std::string& pci) const;

  // Nothing if NVML refuses, or calls the GPU idle: its clock then says nothing about its work.
  [[nodiscard]] std::optional<recording::ClockReading> read_clock(Handle gpu, uint32_t ordinal) const;
  // Nothing if NVML refuses.
  [[nodiscard]] std::optional<recording::DeviceMemory> read_memory(Handle gpu, uint32_t ordinal) const;

  // Sets what NVML tells of it now, but for its Xids. A part of a GPU has no memory here.
  void read_state(Handle gpu, bool is_part, GpuState& state) const;

  struct Xid {
    Handle gpu;
    uint32_t number;
  };
  // From now on `take_xids` has those of this GPU too, if NVML lets it.
  void listen_for_xids(Handle gpu);
  // Those since the last time that concern the hardware, and not a program's own faults. It does not wait.
  [[nodiscard]] std::vector<Xid> take_xids() const;

  // Both raise the fields of the fact `gpu_limits_prefix` to what NVML says now.
  void read_limits(Handle gpu, Fields& limits) const;
  // It asks only while the link is below its best, as that of an idle GPU is.
  void read_pcie_link(Handle gpu, Fields& limits) const;

 private:
  struct FieldValue;
  struct MemoryInfo;
  struct Event;
  using Question = int(Handle, unsigned*);
  using QuestionAbout = int(Handle, unsigned, unsigned*);

  GpuReader() = default;
  void read_nvlinks(Handle gpu, Fields& limits) const;

  int (*initialise_)() = nullptr;
  int (*find_)(const char*, Handle*) = nullptr;
  int (*throttling_)(Handle, uint64_t*) = nullptr;
  QuestionAbout* clock_ = nullptr;
  // These may be null.
  int (*field_values_)(Handle, int, FieldValue*) = nullptr;
  int (*memory_)(Handle, MemoryInfo*) = nullptr;
  QuestionAbout *max_clock_ = nullptr, *nvlink_state_ = nullptr;
  Question *generation_ = nullptr, *width_ = nullptr, *max_generation_ = nullptr, *max_width_ = nullptr;
  QuestionAbout* temperature_ = nullptr;
  int (*use_)(Handle, std::array<unsigned, 2>*) = nullptr;
  int (*memory_errors_)(Handle, int, int, uint64_t*) = nullptr;
  int (*make_events_)(Handle*) = nullptr;
  int (*register_events_)(Handle, uint64_t, Handle) = nullptr;
  int (*await_event_)(Handle, Event*, unsigned) = nullptr;
  Handle events_ = nullptr;
};

}  // namespace gpu_profile
