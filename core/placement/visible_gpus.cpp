#include "core/placement/visible_gpus.hpp"

#include <unistd.h>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Of lines like "Device Minor: \t 3".
std::string value_after(const std::string& text, std::string_view label) {
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(label)) return std::string(trim(std::string_view(line).substr(label.size())));
  }
  return {};
}

}  // namespace

std::vector<DriverInfo> read_driver_info(const Machine& machine) {
  const std::string folder = "/proc/driver/nvidia/gpus/";
  const bool driver_lists_gpus = !names_in_folder(folder).empty();
  std::vector<DriverInfo> all;
  for (const Machine::Gpu& gpu : machine.gpus) {
    const std::string information = read_small_file(folder + gpu.pci + "/information");
    const std::string minor = value_after(information, "Device Minor:");
    // access() answers for the devices cgroup too, and unlike open() does not wake the GPU.
    const bool accessible =
        minor.empty() ? !driver_lists_gpus
                      : ::access(("/dev/nvidia" + minor).c_str(), R_OK | W_OK) == 0 || errno == ENOENT;
    all.push_back({value_after(information, "GPU UUID:"), accessible});
  }
  return all;
}

std::vector<VisibleGpu> visible_gpus(const std::vector<DriverInfo>& gpus,
                                     const std::optional<std::string>& selection) {
  std::vector<VisibleGpu> accessible;
  for (size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    if (gpus[gpu].accessible) accessible.push_back({std::to_string(accessible.size()), gpu});
  }
  if (!selection) return accessible;

  std::vector<VisibleGpu> visible;
  for (const std::string& entry : split(*selection, ',')) {
    const std::string name(trim(entry));
    if (const auto number = parse_number<size_t>(name); number && *number < accessible.size()) {
      visible.push_back(accessible[*number]);
    } else if (name.starts_with("GPU-") || name.starts_with("MIG-")) {
      // An old MIG name is "MIG-" and its GPU's UUID; a UUID may be cut short.
      const std::string uuid = name.starts_with("MIG-") ? name.substr(4, name.find('/') - 4) : name;
      const auto found = std::find_if(gpus.begin(), gpus.end(),
                                      [&](const DriverInfo& gpu) { return gpu.uuid.starts_with(uuid); });
      visible.push_back({name, std::nullopt});
      if (found != gpus.end()) visible.back().gpu = static_cast<size_t>(found - gpus.begin());
    } else {
      break;
    }
  }
  return visible;
}

}  // namespace gpu_profile
