// From CUPTI's records to rows of the recording.
#pragma once

#include <cupti.h>

#include <vector>

#include "core/collector/cupti_broker.hpp"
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

 private:
  template <class Record>
  recording::GpuEvent decode_work(const Record& record);

  recording::Batch& batch_;
  recording::Dictionary& dictionary_;
  std::vector<uint32_t> worked_devices_;
};

}  // namespace gpu_profile
