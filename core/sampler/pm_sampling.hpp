// The performance monitors of one GPU, which it samples by itself, with no replay and no serialising.
#pragma once

#include "core/sampler/metric_set.hpp"

namespace gpu_profile {

// All of it throws CollectorProblem on failure.
class PmSampling {
 public:
  // Takes about a second, and holds the GPU's monitors from then on.
  PmSampling(const std::vector<std::string>& cupti_candidates, int ordinal,
             const std::vector<std::string>& metrics, Time period, SampleSink& sink);
  PmSampling(const PmSampling&) = delete;
  PmSampling& operator=(const PmSampling&) = delete;

  [[nodiscard]] const std::string& complaint() const { return metrics_.complaint(); }

  void set_running(bool running);

  // Puts the samples since the last call into the sink. Returns false if some were lost.
  bool read();

 private:
  void configure(Time period);
  void clear_image();
  void read_image(Time clock_ahead);

  const ProfilerApi api_;
  const std::string chip_;
  MetricSet metrics_;
  SampleSink& sink_;
  const uint32_t first_counter_;
  std::shared_ptr<CUpti_PmSampling_Object> sampling_;
  std::vector<uint8_t> image_;
  bool running_ = false;
  bool is_first_ = true;
};

}  // namespace gpu_profile
