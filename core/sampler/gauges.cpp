#include "core/sampler/gauges.hpp"

#include <unistd.h>

#include <array>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"
#include "core/recording/counters.hpp"
#include "core/vendor/nvml_library.hpp"

namespace gpu_profile {
namespace {

namespace gauge = recording::gauge;

constexpr int nvml_die = 0;
struct NvmlMemory {
  uint64_t total, free, used;
};
struct NvmlProcess {
  unsigned pid;
  uint64_t memory;
  unsigned gpu_instance, compute_instance;
};

template <class Value>
std::optional<double> times(const std::optional<Value>& value, double factor) {
  return value ? std::optional(static_cast<double>(*value) * factor) : std::nullopt;
}

Gauge total_of(const char* name, const std::vector<std::string>& ports, const char* file, double bytes_each) {
  const auto read = [=]() -> std::optional<double> {
    uint64_t sum = 0;
    for (const std::string& port : ports) {
      const auto count = parse_number<uint64_t>(trim(read_small_file(port + file)));
      if (!count) return std::nullopt;
      sum += *count;
    }
    return ports.empty() ? std::nullopt : std::optional(static_cast<double>(sum) * bytes_each);
  };
  return {{name, "byte/second"}, read, true};
}

}  // namespace

std::optional<Nvml> Nvml::open(const std::string& driver_path, const std::string& pci) {
  const auto library = load_nvml(driver_path);
  int (*initialise)() = nullptr;
  int (*find)(const char*, void**) = nullptr;
  void* device = nullptr;
  if (!library || !library->bind("nvmlInit_v2", initialise) || initialise() != 0 ||
      !library->bind("nvmlDeviceGetHandleByPciBusId_v2", find) || find(pci.c_str(), &device) != 0)
    return std::nullopt;
  return Nvml(*library, device);
}

template <class Value, class... Arguments>
std::optional<Value> Nvml::get(const char* function, Arguments... arguments) const {
  int (*call)(void*, Arguments..., Value*) = nullptr;
  Value value{};
  if (!library_.bind(function, call) || call(device_, arguments..., &value) != 0) return std::nullopt;
  return value;
}

std::vector<Gauge> Nvml::gauges() const {
  const auto clock = [*this](int which) {
    return [*this, which] { return times(get<unsigned>("nvmlDeviceGetClockInfo", which), 1e6); };
  };
  const auto throttled = [*this](uint64_t wanted) {
    return [*this, wanted]() -> std::optional<double> {
      const auto reasons = get<uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons");
      return reasons ? std::optional((*reasons & wanted) != 0 ? 100 : 0) : std::nullopt;
    };
  };
  const auto memory = [*this] {
    const auto all = get<NvmlMemory>("nvmlDeviceGetMemoryInfo");
    return all ? std::optional(static_cast<double>(all->used)) : std::nullopt;
  };
  return {{{gauge::sm_clock, "hertz"}, clock(nvml_sm_clock)},
          {{gauge::memory_clock, "hertz"}, clock(nvml_memory_clock)},
          {{gauge::power, "watt"}, [*this] { return times(get<unsigned>("nvmlDeviceGetPowerUsage"), 1e-3); }},
          {{gauge::temperature, "celsius"},
           [*this] { return times(get<unsigned>("nvmlDeviceGetTemperature", nvml_die), 1); }},
          {{gauge::memory_used, "byte"}, memory},
          {{gauge::throttled_by_power, "percent"}, throttled(nvml_power_limits)},
          {{gauge::throttled_by_heat, "percent"}, throttled(nvml_heat_limits)},
          {{gauge::throttled_by_hardware, "percent"}, throttled(nvml_hardware_slowdown)}};
}

std::vector<int> Nvml::processes() const {
  // The entries of the third version have had two sizes.
  int (*list)(void*, unsigned*, NvmlProcess*) = nullptr;
  // NVML refuses a list that is too short. MPS allows at most a few dozen clients on a GPU.
  constexpr size_t most_processes = 512;
  std::array<NvmlProcess, most_processes> found{};
  unsigned count = found.size();
  if (!library_.bind("nvmlDeviceGetComputeRunningProcesses_v2", list) ||
      list(device_, &count, found.data()) != 0)
    return {};
  std::vector<int> pids;
  for (unsigned index = 0; index < count; ++index) pids.push_back(static_cast<int>(found.at(index).pid));
  return pids;
}

std::vector<Gauge> network_gauges(const std::string& classes) {
  std::vector<std::string> infiniband, ethernet;
  for (const std::string& adapter : names_in_folder(classes + "/infiniband")) {
    const std::string ports = classes + "/infiniband/" + adapter + "/ports/";
    for (const std::string& port : names_in_folder(ports)) {
      if (::access((ports + port + "/counters").c_str(), R_OK) == 0) infiniband.push_back(ports + port);
    }
  }
  // A bridge, a bond or IP over InfiniBand would count the same bytes again.
  for (const std::string& name : names_in_folder(classes + "/net")) {
    const std::string port = classes + "/net/" + name;
    if (::access((port + "/device").c_str(), F_OK) == 0 && trim(read_small_file(port + "/type")) == "1")
      ethernet.push_back(port);
  }
  // InfiniBand counts words of four bytes.
  return {total_of(gauge::infiniband_in, infiniband, "/counters/port_rcv_data", 4),
          total_of(gauge::infiniband_out, infiniband, "/counters/port_xmit_data", 4),
          total_of(gauge::ethernet_in, ethernet, "/statistics/rx_bytes", 1),
          total_of(gauge::ethernet_out, ethernet, "/statistics/tx_bytes", 1)};
}

void Gauges::add(const std::vector<Gauge>& gauges) {
  for (const Gauge& gauge : gauges) {
    if (gauge.read()) entries_.push_back({gauge, sink_.add(gauge.counter), {}});
  }
}

void Gauges::read() {
  const Time now = monotonic_now();
  const std::optional<Time> since = std::exchange(last_read_, now);
  for (auto& [gauge, counter, last] : entries_) {
    const std::optional<double> value = gauge.read();
    const std::optional<double> before = std::exchange(last, value);
    if (!since || !value || now <= *since) continue;
    if (!gauge.is_running_total) {
      sink_.put(counter, *since, now, *value);
    } else if (before && *value >= *before) {
      sink_.put(counter, *since, now,
                (*value - *before) / std::chrono::duration<double>(now - *since).count());
    }
  }
}

}  // namespace gpu_profile
