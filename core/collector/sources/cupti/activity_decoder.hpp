// From CUPTI's records to rows of the recording.
#pragma once

#include <cupti.h>

#include <map>
#include <utility>
#include <vector>

#include "core/collector/sources/cupti/cupti_broker.hpp"
#include "core/recording/dictionary.hpp"

namespace gpu_profile {

// For a rank that --gpu-profile-ranks leaves out: computing kernels that follow each other closely
// become one row, which keeps their number, their size and their time.
class KernelRuns {
 public:
  explicit KernelRuns(recording::Batch& batch) : batch_(batch) {}

  // Adds the kernel to the batch, as part of the last row of its stream if it can.
  void add(const recording::GpuEvent& kernel, uint64_t threads);
  // Other work in the stream keeps its own row.
  void interrupt(recording::Id stream) { last_.erase(stream); }

  // Takes the launches of the merged kernels out of the batch, which is then written.
  void end_batch();

 private:
  struct Run {
    size_t row;
    recording::Ticks end;
  };

  recording::Batch& batch_;
  std::map<recording::Id, Run> last_;  // by stream
  std::vector<uint32_t> merged_;       // correlation ids
};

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
  void add_kernel(const recording::GpuEvent& event, std::string_view name, recording::LaunchConfig config,
                  uint64_t graph_node = 0);
  void add_graph(const recording::GpuEvent& event);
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
