// The simulated CUPTI's PM sampling. A matrix product keeps the tensor cores 90% busy, a copy writes its
// bytes to DRAM, and the clock runs at 2 GHz. Two "sm__" metrics fit a pass.
// SIM_COUNTERS_REFUSE=N makes it refuse to sample, with the result code N.
// As the real one, it refuses parameters that are larger than those of its release, and before 13.0 the name
// of a metric without its suffix.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "tests/sim/activity.hpp"
#include "tests/sim/work_log.hpp"

#pragma GCC visibility push(default)
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#pragma GCC visibility pop

struct CUpti_Profiler_Host_Object {
  std::vector<std::string> metrics;
};

struct CUpti_PmSampling_Object {
  size_t device = 0;
  sim::Time period{0}, next{0}, stopped_at{0};
  bool is_first = true;
  off_t logged = 0;
  std::vector<sim::LoggedWork> work{};
};

namespace {

using namespace std::chrono_literals;

std::array<const char*, 6> base_metrics{"dram__bytes_read",    "dram__bytes_write",
                                        "gpu__cycles_elapsed", "sm__cycles_active",
                                        "sm__warps_active",    "sm__pipe_tensor_cycles_active_realtime"};

// The first of an image only counts the others, in `bytes`.
struct HardwareSample {
  sim::Time start, end;
  double busy, multiplying, bytes;
};

// Whether the parameters are of their first size, or of the one that they have had from some release on.
bool has_known_size(const auto* call, size_t first, uint32_t release, size_t later) {
  return call->structSize == first || (call->structSize == later && sim::cupti_version() >= release);
}

const HardwareSample* samples_in(const uint8_t* image) {
  return reinterpret_cast<const HardwareSample*>(image);
}

HardwareSample take_sample(CUpti_PmSampling_Object& sampling) {
  HardwareSample sample{sampling.next, sampling.next + sampling.period, 0, 0, 0};
  const auto share = [](sim::Time part, sim::Time whole) {
    return std::chrono::duration<double>(part) / whole;
  };
  for (const sim::LoggedWork& work : sampling.work) {
    const sim::Time inside = std::min(work.end, sample.end) - std::max(work.start, sample.start);
    if (inside <= 0s) continue;
    if (work.bytes == 0) sample.busy += share(inside, sampling.period);
    if (work.is_product != 0) sample.multiplying += share(inside, sampling.period);
    sample.bytes += static_cast<double>(work.bytes) * share(inside, work.end - work.start);
  }
  sampling.next = sample.end;
  if (std::exchange(sampling.is_first, false)) sample.start = 0s;
  return sample;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*call*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* call) {
  call->pChipName = "SIM100";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params* call) {
  call->counterAvailabilityImageSize = 1;
  const char* refusal = std::getenv("SIM_COUNTERS_REFUSE");
  return static_cast<CUptiResult>(refusal != nullptr ? std::stoi(refusal) : 0);
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* call) {
  if (!has_known_size(call, 48, 130200, 56)) return CUPTI_ERROR_INVALID_PARAMETER;
  call->pHostObject = new CUpti_Profiler_Host_Object;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params* call) {
  delete call->pHostObject;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params* call) {
  call->ppMetricNames = base_metrics.data();
  call->numMetrics = call->metricType == CUPTI_METRIC_TYPE_COUNTER ? base_metrics.size() : 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params* call) {
  if (!has_known_size(call, 60, 130100, 64)) return CUPTI_ERROR_INVALID_PARAMETER;
  const std::string_view name = call->pMetricName;
  if (sim::cupti_version() < 130000 && name.find('.') == std::string_view::npos)
    return CUPTI_ERROR_INVALID_METRIC_NAME;
  call->metricType = CUPTI_METRIC_TYPE_COUNTER;
  call->pDimUnit = name.starts_with("dram")               ? "byte"
                   : name.ends_with("_sustained_elapsed") ? "percent"
                                                          : "cycle";
  return std::count(base_metrics.begin(), base_metrics.end(), name.substr(0, name.find('.'))) > 0
             ? CUPTI_SUCCESS
             : CUPTI_ERROR_INVALID_METRIC_NAME;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* call) {
  call->pHostObject->metrics.assign(call->ppMetricNames, call->ppMetricNames + call->numMetrics);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params* call) {
  call->configImageSize = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params* call) {
  const std::vector<std::string>& metrics = call->pHostObject->metrics;
  *call->pConfigImage = static_cast<uint8_t>(std::count_if(
      metrics.begin(), metrics.end(), [](const auto& name) { return name.starts_with("sm__"); }));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* call) {
  call->numOfPasses = *call->pConfigImage > 2 ? 2 : 1;
  return CUPTI_SUCCESS;
}

// One process of a host at a time can.
CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* call) {
  flock claim{F_WRLCK, SEEK_SET, static_cast<off_t>(call->deviceIndex), 1, 0};
  if (sim::work_log() >= 0 && fcntl(sim::work_log(), F_SETLK, &claim) != 0)
    return CUPTI_ERROR_INVALID_OPERATION;
  call->pPmSamplingObject = new CUpti_PmSampling_Object{call->deviceIndex};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params* call) {
  delete call->pPmSamplingObject;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* call) {
  if (!has_known_size(call, 60, 26, 64)) return CUPTI_ERROR_INVALID_PARAMETER;
  call->pPmSamplingObject->period = sim::Time(call->samplingInterval);
  return *call->pConfig > 2 ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* call) {
  call->counterDataSize = (call->maxSamples + 1) * sizeof(HardwareSample);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params* call) {
  std::memset(call->pCounterData, 0, call->counterDataSize);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params* call) {
  call->pPmSamplingObject->next = sim::now();
  call->pPmSamplingObject->stopped_at = sim::Time::max();
  call->pPmSamplingObject->is_first = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params* call) {
  call->pPmSamplingObject->stopped_at = sim::now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* call) {
  if (call->structSize != CUpti_PmSampling_DecodeData_Params_STRUCT_SIZE)
    return CUPTI_ERROR_INVALID_PARAMETER;
  CUpti_PmSampling_Object& sampling = *call->pPmSamplingObject;
  // Work is logged a moment after it has begun, so a running GPU's latest samples have to wait.
  const sim::Time until = sampling.stopped_at == sim::Time::max() ? sim::now() - 4ms : sampling.stopped_at;
  std::erase_if(sampling.work, [&](const sim::LoggedWork& work) { return work.end < sampling.next; });
  for (sim::LoggedWork work{}; pread(sim::work_log(), &work, sizeof work, sampling.logged) == sizeof work;
       sampling.logged += sizeof work) {
    if (work.device == sampling.device) sampling.work.push_back(work);
  }
  auto* image = reinterpret_cast<HardwareSample*>(call->pCounterDataImage);
  const size_t room = call->counterDataImageSize / sizeof *image - 1;
  size_t count = 0;
  while (count < room && sampling.next + sampling.period <= until) image[++count] = take_sample(sampling);
  image[0].bytes = static_cast<double>(count);
  call->decodeStopReason = count == room ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                         : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* call) {
  call->numCompletedSamples = static_cast<size_t>(samples_in(call->pCounterDataImage)->bytes);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params* call) {
  const HardwareSample& sample = samples_in(call->pCounterDataImage)[call->sampleIndex + 1];
  call->startTimestamp = static_cast<uint64_t>(sample.start.count());
  call->endTimestamp = static_cast<uint64_t>(sample.end.count());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params* call) {
  const HardwareSample& sample = samples_in(call->pCounterDataImage)[call->rangeIndex + 1];
  const auto cycles = static_cast<double>((sample.end - sample.start).count()) * 2;
  for (size_t index = 0; index < call->numMetrics; ++index) {
    const std::string_view name = call->ppMetricNames[index];
    const double busy = name.starts_with("sm__pipe") ? 0.9 * sample.multiplying : std::min(sample.busy, 1.0);
    call->pMetricValues[index] = name.starts_with("dram__bytes_write") ? sample.bytes
                                 : name.starts_with("dram")            ? 0
                                 : name.starts_with("gpu")             ? cycles
                                 : name.ends_with("_elapsed")          ? 100 * busy
                                                                       : cycles * busy;
  }
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
