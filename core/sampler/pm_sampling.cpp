#include "core/sampler/pm_sampling.hpp"

#include <cmath>
#include <utility>

namespace gpu_profile {
namespace {

std::string chip_of(const ProfilerApi& api, size_t ordinal) {
  api.call("cuptiProfilerInitialize", CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, pPriv));
  auto naming = CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, pChipName);
  naming.deviceIndex = ordinal;
  return api.call("cuptiDeviceGetChipName", naming).pChipName;
}

std::vector<uint8_t> availability_of(const ProfilerApi& api, size_t ordinal) {
  auto query = CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterAvailability_Params, pCounterAvailabilityImage);
  query.deviceIndex = ordinal;
  query = api.call("cuptiPmSamplingGetCounterAvailability", query);
  std::vector<uint8_t> image(query.counterAvailabilityImageSize);
  query.pCounterAvailabilityImage = image.data();
  api.call("cuptiPmSamplingGetCounterAvailability", query);
  return image;
}

}  // namespace

// The parameters of a call that is about the sampling object.
#define OF_SAMPLING(Type, last)                     \
  [this] {                                          \
    auto parameters = CUPTI_PARAMETERS(Type, last); \
    parameters.pPmSamplingObject = sampling_.get(); \
    return parameters;                              \
  }()

PmSampling::PmSampling(const std::vector<std::string>& cupti_candidates, int ordinal,
                       const std::vector<std::string>& metrics, Time period, SampleSink& sink)
    : api_(cupti_candidates),
      chip_(chip_of(api_, static_cast<size_t>(ordinal))),
      metrics_(api_, chip_, availability_of(api_, static_cast<size_t>(ordinal)), metrics),
      sink_(sink),
      first_counter_(static_cast<uint32_t>(sink.counters.size())) {
  if (metrics_.counters().empty()) throw CollectorProblem("counters-left-out", metrics_.complaint());
  auto enabling = CUPTI_PARAMETERS(CUpti_PmSampling_Enable_Params, pPmSamplingObject);
  enabling.deviceIndex = static_cast<size_t>(ordinal);
  sampling_.reset(api_.call("cuptiPmSamplingEnable", enabling).pPmSamplingObject,
                  [&api = api_](CUpti_PmSampling_Object* sampling) {
                    auto stopping = CUPTI_PARAMETERS(CUpti_PmSampling_Stop_Params, pPmSamplingObject);
                    auto disabling = CUPTI_PARAMETERS(CUpti_PmSampling_Disable_Params, pPmSamplingObject);
                    stopping.pPmSamplingObject = disabling.pPmSamplingObject = sampling;
                    api.try_call("cuptiPmSamplingStop", stopping);
                    api.try_call("cuptiPmSamplingDisable", disabling);
                  });
  configure(period);
  for (const Counter& counter : metrics_.counters()) sink.add(counter);
}

void PmSampling::configure(Time period) {
  // The GPU's buffer has to last while the sampler is held up. A raw sample takes some kilobytes.
  constexpr Time buffered_time = 2s;
  constexpr size_t samples_in_megabyte = 64;
  // The image holds a few readings' worth. Each reading costs more the larger it is, and a full one stalls.
  constexpr Time image_time = 600ms;
  // Both have room for this many, however long the period is.
  constexpr int64_t fewest_samples = 64;
  const auto samples_in = [&](Time time) {
    return static_cast<uint32_t>(std::max<int64_t>(time / period, fewest_samples));
  };
  const bool is_turing = chip_.starts_with("TU");
  auto setting = OF_SAMPLING(CUpti_PmSampling_SetConfig_Params, triggerMode);
  setting.configSize = metrics_.configuration().size();
  setting.pConfig = metrics_.configuration().data();
  setting.hardwareBufferSize = (size_t{samples_in(buffered_time)} / samples_in_megabyte + 1) << 20;
  // The older chips count cycles, of about a nanosecond.
  setting.samplingInterval = static_cast<uint64_t>(period.count());
  setting.triggerMode = is_turing || chip_ == "GA100" ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                                                      : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  // Otherwise one overflow fails every later reading. The mode came with CUDA 12.8.
  constexpr uint32_t first_with_append_mode = 26;
  if (!is_turing && api_.version() >= first_with_append_mode) {
    setting.structSize = CUPTI_PROFILER_STRUCT_SIZE(CUpti_PmSampling_SetConfig_Params, hwBufferAppendMode);
    setting.hwBufferAppendMode = CUPTI_PM_SAMPLING_HARDWARE_BUFFER_APPEND_MODE_KEEP_LATEST;
  }
  api_.call("cuptiPmSamplingSetConfig", setting);

  auto sizing = OF_SAMPLING(CUpti_PmSampling_GetCounterDataSize_Params, counterDataSize);
  sizing.pMetricNames = metrics_.names();
  sizing.numMetrics = metrics_.counters().size();
  sizing.maxSamples = samples_in(image_time);
  image_.resize(api_.call("cuptiPmSamplingGetCounterDataSize", sizing).counterDataSize);
  clear_image();
}

void PmSampling::clear_image() {
  auto clearing = OF_SAMPLING(CUpti_PmSampling_CounterDataImage_Initialize_Params, pCounterData);
  clearing.counterDataSize = image_.size();
  clearing.pCounterData = image_.data();
  api_.call("cuptiPmSamplingCounterDataImageInitialize", clearing);
}

void PmSampling::set_running(bool running) {
  if (std::exchange(running_, running) == running) return;
  if (running) {
    api_.call("cuptiPmSamplingStart", OF_SAMPLING(CUpti_PmSampling_Start_Params, pPmSamplingObject));
    is_first_ = true;
  } else {
    api_.call("cuptiPmSamplingStop", OF_SAMPLING(CUpti_PmSampling_Stop_Params, pPmSamplingObject));
  }
}

bool PmSampling::read() {
  bool whole = true;
  // This is bounded, since the GPU may sample faster than we decode.
  constexpr int most_images = 4;
  for (int round = 0; round < most_images; ++round) {
    auto decoding = OF_SAMPLING(CUpti_PmSampling_DecodeData_Params, overflow);
    decoding.pCounterDataImage = image_.data();
    decoding.counterDataImageSize = image_.size();
    const CUptiResult result = api_.try_call("cuptiPmSamplingDecodeData", decoding);
    if (result != CUPTI_ERROR_OUT_OF_MEMORY) api_.check("cuptiPmSamplingDecodeData", result);
    whole &= result == CUPTI_SUCCESS && decoding.overflow == 0;
    const Time theirs(api_.timestamp());
    read_image(theirs - monotonic_now());
    clear_image();
    if (decoding.decodeStopReason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL) break;
  }
  return whole;
}

void PmSampling::read_image(Time clock_ahead) {
  // No period is this long, so such a sample has a false start.
  constexpr Time longest_sample = 1s;
  auto counting = CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, numCompletedSamples);
  auto timing = OF_SAMPLING(CUpti_PmSampling_CounterData_GetSampleInfo_Params, endTimestamp);
  auto evaluating = CUPTI_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, pMetricValues);
  counting.pCounterDataImage = timing.pCounterDataImage = evaluating.pCounterDataImage = image_.data();
  counting.counterDataImageSize = timing.counterDataImageSize = evaluating.counterDataImageSize =
      image_.size();
  std::vector<double> values(metrics_.counters().size());
  evaluating.pHostObject = metrics_.host();
  evaluating.ppMetricNames = metrics_.names();
  evaluating.numMetrics = values.size();
  evaluating.pMetricValues = values.data();

  const size_t count = api_.call("cuptiPmSamplingGetCounterDataInfo", counting).numCompletedSamples;
  for (size_t sample = 0; sample < count; ++sample) {
    // The first after a start has no valid beginning.
    if (std::exchange(is_first_, false)) continue;
    timing.sampleIndex = evaluating.rangeIndex = sample;
    timing = api_.call("cuptiPmSamplingCounterDataGetSampleInfo", timing);
    if (timing.endTimestamp <= timing.startTimestamp ||
        Time(timing.endTimestamp - timing.startTimestamp) > longest_sample)
      continue;
    api_.call("cuptiProfilerHostEvaluateToGpuValues", evaluating);
    for (uint32_t index = 0; index < values.size(); ++index) {
      if (std::isfinite(values[index]))
        sink_.put(first_counter_ + index, Time(timing.startTimestamp) - clock_ahead,
                  Time(timing.endTimestamp) - clock_ahead, values[index]);
    }
  }
}

}  // namespace gpu_profile
