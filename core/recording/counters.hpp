// The counters that gpu-profile knows by name. The names are part of the recording format.
#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace gpu_profile::recording {

// With their headings in reports. Where one pass has no room for all, the earlier ones win.
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 10> default_metrics{{
    {"sm__cycles_active.avg.pct_of_peak_sustained_elapsed", "SM"},
    {"sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed", "tensor"},
    {"dram__throughput.avg.pct_of_peak_sustained_elapsed", "DRAM"},
    {"dram__bytes_read.sum", "DRAM read"},
    {"dram__bytes_write.sum", "DRAM write"},
    {"gpu__cycles_elapsed.avg", "cycles"},
    {"pcie__read_bytes.sum", "PCIe read"},
    {"pcie__write_bytes.sum", "PCIe write"},
    {"nvlrx__bytes.sum", "NVLink in"},
    {"nvltx__bytes.sum", "NVLink out"},
}};

// Unlike a hardware metric's, these names have no "__".
namespace gauge {
inline constexpr const char* sm_clock = "sm_clock";
inline constexpr const char* memory_clock = "memory_clock";
inline constexpr const char* power = "power";
inline constexpr const char* temperature = "temperature";
inline constexpr const char* memory_used = "memory_used";
inline constexpr const char* throttled_by_power = "throttled_by_power";
inline constexpr const char* throttled_by_heat = "throttled_by_heat";
inline constexpr const char* throttled_by_hardware = "throttled_by_hardware";
inline constexpr const char* processes = "processes";  // that use the GPU
inline constexpr const char* infiniband_in = "infiniband_in";
inline constexpr const char* infiniband_out = "infiniband_out";
inline constexpr const char* ethernet_in = "ethernet_in";
inline constexpr const char* ethernet_out = "ethernet_out";
}  // namespace gauge

// The fields of the fact `gpu_limits_prefix`. One that NVML does not tell is left out.
namespace gpu_limit {
inline constexpr const char* max_sm_clock_mhz = "max-sm-clock-mhz";
inline constexpr const char* pcie_generation = "pcie-generation";
inline constexpr const char* pcie_width = "pcie-width";
inline constexpr const char* max_pcie_generation = "max-pcie-generation";
inline constexpr const char* max_pcie_width = "max-pcie-width";
inline constexpr const char* nvlinks = "nvlinks";
inline constexpr const char* nvlink_mb_per_s = "nvlink-mb-per-s";
}  // namespace gpu_limit

inline bool is_hardware_metric(std::string_view name) {
  return name.find("__") != std::string_view::npos;
}

}  // namespace gpu_profile::recording
