// Which of the wanted metrics one pass of a chip can sample. It needs no GPU.
#pragma once

#include <memory>

#include "core/sampler/counter.hpp"
#include "core/sampler/profiler_api.hpp"

namespace gpu_profile {

class MetricSet {
 public:
  // `availability` may be empty. With none `wanted`, it is as much of the default set as fits.
  MetricSet(const ProfilerApi& api, std::string chip, std::vector<uint8_t> availability,
            const std::vector<std::string>& wanted);
  MetricSet(const MetricSet&) = delete;
  MetricSet& operator=(const MetricSet&) = delete;

  // With their full names.
  [[nodiscard]] const std::vector<Counter>& counters() const { return counters_; }
  // Sentences on the wanted ones that are left out; empty if none is.
  [[nodiscard]] const std::string& complaint() const { return complaint_; }

  // For CUPTI, which keeps pointers to them.
  [[nodiscard]] const std::vector<uint8_t>& configuration() const { return configuration_; }
  [[nodiscard]] const char** names() { return names_.data(); }
  [[nodiscard]] CUpti_Profiler_Host_Object* host() const { return host_.get(); }

 private:
  using Host = std::shared_ptr<CUpti_Profiler_Host_Object>;

  [[nodiscard]] Host new_host() const;
  [[nodiscard]] std::optional<Counter> look_up(const std::string& name) const;
  [[nodiscard]] std::string near_names(const std::string& name) const;
  // Empty unless they fit one pass.
  [[nodiscard]] std::vector<uint8_t> configure(const Host& host, std::vector<const char*>& names) const;
  [[nodiscard]] bool fit(const std::vector<Counter>& counters) const;

  const ProfilerApi& api_;
  const std::string chip_;
  const std::vector<uint8_t> availability_;
  const Host host_;
  std::vector<Counter> counters_;
  std::vector<const char*> names_;
  std::vector<uint8_t> configuration_;
  std::string complaint_;
};

}  // namespace gpu_profile
