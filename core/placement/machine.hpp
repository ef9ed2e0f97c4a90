// A node's cores, memory and GPUs, from hwloc.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/placement/cpu_list.hpp"

struct hwloc_topology;

namespace gpu_profile {

struct Machine {
  struct Gpu {
    std::string pci;  // "0000:06:00.0"
    CpuList near;     // empty if no usable CPU is near it
  };
  struct Memory {
    int node;
    CpuList near;
  };

  std::vector<CpuList> cores;    // neighbours in this list are neighbours on the chip
  std::vector<Memory> memories;  // the CPUs' own, and no GPU's
  std::vector<Gpu> gpus;         // NVIDIA's, in PCI order

  [[nodiscard]] CpuList cpus() const;
};

class Topology {
 public:
  // Of this host, or of the one in a file from "lstopo FILE.xml". Throws if it cannot be read.
  explicit Topology(const std::optional<std::string>& xml_path = {});

  [[nodiscard]] Machine machine() const;

  // Makes the calling thread, and what it starts, allocate from those NUMA nodes while they have
  // room. Strict binding could kill a job that would otherwise have run. Returns whether it worked.
  [[nodiscard]] bool prefer_memory(const std::vector<int>& nodes) const;

 private:
  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
};

}  // namespace gpu_profile
