// From CUPTI's records to rows of the recording.
#pragma once

#include <cupti.h>

#include <utility>
#include <vector>

#include "core/collector/cupti_broker.hpp"
#include "core/collector/kernel_runs.hpp"
#include "core/recording/dictionary.hpp"

namespace gpu_profile {

class ActivityDecoder {
 public:
  ActivityDecoder(recording::Batch& batch, recording::Dictionary& dictionary)
      : batch_(batch), dictionary_(dictionary) {}

  // Kinds that we did not ask for are passed over.
  void decode(const CUpti_Activity& record, const CuptiBroker& broker);

  // The ordinals of the devices on which there has been work.
  [[nodiscard]] const std::vector<uint32_t>& worked_devices() const { return worked_devices_; }

  // The calls of cudaProfilerStart (true) and Stop since the last time, in the order of time.
  std::multimap<Ticks, bool> take_profiler_calls() { return std::exchange(profiler_calls_, {}); }

  // From now on, computing kernels are merged into runs; `end_batch` has to come before each write.
  void set_reduced(bool reduced) { reduced_ = reduced; }
  void end_batch() { runs_.end_batch(); }

 private:
  void add_kernel(const recording::GpuEvent& event, std::string_view name, recording::LaunchConfig config);
  template <class Record>
  recording::GpuEvent decode_work(const Record& record);

  recording::Batch& batch_;
  recording::Dictionary& dictionary_;
  std::vector<uint32_t> worked_devices_;
  std::multimap<Ticks, bool> profiler_calls_;
  bool reduced_ = false;
  KernelRuns runs_{batch_};
};

}  // namespace gpu_profile
