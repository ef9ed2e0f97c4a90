#include "core/collector/sources/clocks/gpu_reader.hpp"

#include <algorithm>

#include "core/collector/driver_calls.hpp"
#include "core/recording/counters.hpp"
#include "core/vendor/nvml_library.hpp"

namespace gpu_profile {
namespace {

namespace gpu_limit = recording::gpu_limit;

// No GPU has more NVLinks. NVML refuses the numbers that one lacks.
constexpr unsigned most_nvlinks = 36;
// NVML's fields for the speed of one link, and for that of all, which is the older one.
constexpr unsigned nvml_speed_of_link = 164, nvml_speed_of_links = 90;

constexpr int nvml_uncorrected = 1, nvml_since_driver_was_loaded = 0;
constexpr unsigned nvml_sensor_of_gpu = 0;
// Errors of the memory, of NVLink, of the bus and of the GPU's own processors. The other Xids mostly tell of
// a program's illegal access, or of a program that was ended.
constexpr auto hardware_xids =
    std::to_array<uint64_t>({48, 62, 63, 64, 74, 79, 92, 94, 95, 119, 120, 140, 143, 149});
// A broken GPU may raise them without end.
constexpr size_t most_events_at_once = 64;

uint8_t throttling_for(uint64_t reasons) {
  namespace throttled_by = recording::throttled_by;
  uint8_t throttling = 0;
  if ((reasons & nvml_power_limits) != 0) throttling |= throttled_by::power;
  if ((reasons & nvml_heat_limits) != 0) throttling |= throttled_by::heat;
  if ((reasons & nvml_hardware_slowdown) != 0) throttling |= throttled_by::hardware;
  return throttling;
}

// Returns 0 if there is no answer.
template <class Function, class... Arguments>
unsigned ask_nvml(Function* function, Arguments... arguments) {
  unsigned answer = 0;
  return function != nullptr && function(arguments..., &answer) == 0 ? answer : 0;
}

void raise_limit(Fields& limits, const char* name, unsigned value) {
  if (value > number_field(limits, name).value_or(0)) limits[name] = std::to_string(value);
}

}  // namespace

struct GpuReader::FieldValue {
  unsigned field = 0, link = 0;
  int64_t time = 0, latency = 0;
  int type = 0, result = -1;
  uint64_t value = 0;  // a speed is in the lower half
};

// The second version, since the first counts what the driver keeps for itself as used.
struct GpuReader::MemoryInfo {
  unsigned version = sizeof(MemoryInfo) | 2U << 24;
  uint64_t total = 0, reserved = 0, free = 0, used = 0;
};

struct GpuReader::Event {
  Handle gpu = nullptr;
  uint64_t type = 0, data = 0;
  unsigned gpu_instance = 0, compute_instance = 0;
};

std::optional<GpuReader> GpuReader::load() {
  const auto driver = mapped_driver();
  const auto nvml = load_nvml(driver ? driver->path() : "");
  if (!nvml) return std::nullopt;
  GpuReader reader;
  const bool is_usable = nvml->bind("nvmlInit_v2", reader.initialise_) &&
                         nvml->bind("nvmlDeviceGetHandleByPciBusId_v2", reader.find_) &&
                         nvml->bind("nvmlDeviceGetClockInfo", reader.clock_) &&
                         (nvml->bind("nvmlDeviceGetCurrentClocksEventReasons", reader.throttling_) ||
                          nvml->bind("nvmlDeviceGetCurrentClocksThrottleReasons", reader.throttling_));
  nvml->bind("nvmlDeviceGetFieldValues", reader.field_values_);
  nvml->bind("nvmlDeviceGetMemoryInfo_v2", reader.memory_);
  nvml->bind("nvmlDeviceGetMaxClockInfo", reader.max_clock_);
  nvml->bind("nvmlDeviceGetNvLinkState", reader.nvlink_state_);
  nvml->bind("nvmlDeviceGetCurrPcieLinkGeneration", reader.generation_);
  nvml->bind("nvmlDeviceGetCurrPcieLinkWidth", reader.width_);
  nvml->bind("nvmlDeviceGetMaxPcieLinkGeneration", reader.max_generation_);
  nvml->bind("nvmlDeviceGetMaxPcieLinkWidth", reader.max_width_);
  nvml->bind("nvmlDeviceGetTemperature", reader.temperature_);
  nvml->bind("nvmlDeviceGetUtilizationRates", reader.use_);
  nvml->bind("nvmlDeviceGetTotalEccErrors", reader.memory_errors_);
  if (nvml->bind("nvmlDeviceRegisterEvents", reader.register_events_) &&
      nvml->bind("nvmlEventSetWait_v2", reader.await_event_))
    nvml->bind("nvmlEventSetCreate", reader.make_events_);
  // Or the program would find our failure the next time that it asks for its own.
  ::dlerror();
  return is_usable ? std::optional(reader) : std::nullopt;
}

std::optional<GpuReader::Handle> GpuReader::find(const std::string& pci) const {
  Handle gpu = nullptr;
  return find_(pci.c_str(), &gpu) == 0 ? std::optional(gpu) : std::nullopt;
}

std::optional<recording::ClockReading> GpuReader::read_clock(Handle gpu, uint32_t ordinal) const {
  recording::ClockReading reading{.device = ordinal,
                                  .sm_clock_mhz = ask_nvml(clock_, gpu, unsigned{nvml_sm_clock})};
  uint64_t reasons = 0;
  if (reading.sm_clock_mhz == 0 || throttling_(gpu, &reasons) != 0 || reasons == nvml_idle)
    return std::nullopt;
  reading.monotonic_ns = monotonic_now().count();
  reading.throttling = throttling_for(reasons);
  return reading;
}

std::optional<recording::DeviceMemory> GpuReader::read_memory(Handle gpu, uint32_t ordinal) const {
  MemoryInfo memory;
  if (memory_ == nullptr || memory_(gpu, &memory) != 0 || memory.total <= memory.reserved)
    return std::nullopt;
  return recording::DeviceMemory{monotonic_now().count(), ordinal, memory.used,
                                 memory.total - memory.reserved};
}

void GpuReader::read_state(Handle gpu, bool is_part, GpuState& state) const {
  const auto unless_zero = [](unsigned value) { return value != 0 ? std::optional(value) : std::nullopt; };
  unsigned clock = 0;
  const int result = clock_(gpu, nvml_sm_clock, &clock);
  state.is_lost = result == nvml_gpu_is_lost;
  state.sm_clock_mhz = unless_zero(result == 0 ? clock : 0);
  if (!state.max_sm_clock_mhz)
    state.max_sm_clock_mhz = unless_zero(ask_nvml(max_clock_, gpu, unsigned{nvml_sm_clock}));
  state.celsius = unless_zero(ask_nvml(temperature_, gpu, nvml_sensor_of_gpu));
  uint64_t reasons = 0, errors = 0;
  state.throttling = throttling_(gpu, &reasons) == 0 ? throttling_for(reasons) : 0;
  std::array<unsigned, 2> of_gpu_and_memory{};
  const bool tells_use = use_ != nullptr && use_(gpu, &of_gpu_and_memory) == 0;
  state.use_percent = tells_use ? std::optional(of_gpu_and_memory[0]) : std::nullopt;
  if (memory_errors_ != nullptr &&
      memory_errors_(gpu, nvml_uncorrected, nvml_since_driver_was_loaded, &errors) == 0)
    state.uncorrected_errors = errors;
  const auto memory = is_part ? std::nullopt : read_memory(gpu, 0);
  state.used_bytes = memory ? std::optional(memory->used) : std::nullopt;
  state.total_bytes = memory ? std::optional(memory->total) : std::nullopt;
}

void GpuReader::listen_for_xids(Handle gpu) {
  if (make_events_ == nullptr) return;
  if (events_ == nullptr && make_events_(&events_) != 0) events_ = nullptr;
  if (events_ != nullptr) register_events_(gpu, nvml_critical_xid_event, events_);
}

std::vector<GpuReader::Xid> GpuReader::take_xids() const {
  std::vector<Xid> xids;
  Event event;
  for (size_t left = most_events_at_once;
       events_ != nullptr && left > 0 && await_event_(events_, &event, 0) == 0; --left) {
    if (event.type == nvml_critical_xid_event &&
        std::ranges::find(hardware_xids, event.data) != hardware_xids.end())
      xids.push_back({event.gpu, static_cast<uint32_t>(event.data)});
  }
  return xids;
}

void GpuReader::read_limits(Handle gpu, Fields& limits) const {
  raise_limit(limits, gpu_limit::max_sm_clock_mhz, ask_nvml(max_clock_, gpu, unsigned{nvml_sm_clock}));
  raise_limit(limits, gpu_limit::max_pcie_generation, ask_nvml(max_generation_, gpu));
  raise_limit(limits, gpu_limit::max_pcie_width, ask_nvml(max_width_, gpu));
  read_pcie_link(gpu, limits);
  read_nvlinks(gpu, limits);
}

void GpuReader::read_pcie_link(Handle gpu, Fields& limits) const {
  if (field(limits, gpu_limit::pcie_generation) != field(limits, gpu_limit::max_pcie_generation))
    raise_limit(limits, gpu_limit::pcie_generation, ask_nvml(generation_, gpu));
  if (field(limits, gpu_limit::pcie_width) != field(limits, gpu_limit::max_pcie_width))
    raise_limit(limits, gpu_limit::pcie_width, ask_nvml(width_, gpu));
}

void GpuReader::read_nvlinks(Handle gpu, Fields& limits) const {
  unsigned active = 0, last_active = 0;
  for (unsigned link = 0; link < most_nvlinks; ++link) {
    if (ask_nvml(nvlink_state_, gpu, link) != 1) continue;
    ++active;
    last_active = link;
  }
  raise_limit(limits, gpu_limit::nvlinks, active);
  if (active == 0 || field_values_ == nullptr) return;
  for (FieldValue speed : {FieldValue{nvml_speed_of_link, last_active}, FieldValue{nvml_speed_of_links}}) {
    if (field_values_(gpu, 1, &speed) == 0 && speed.result == 0)
      raise_limit(limits, gpu_limit::nvlink_mb_per_s, static_cast<unsigned>(speed.value));
  }
}

}  // namespace gpu_profile
