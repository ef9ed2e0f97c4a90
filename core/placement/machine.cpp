#include "core/placement/machine.hpp"

#include <fmt/core.h>
#include <hwloc.h>
#include <unistd.h>

#include <stdexcept>

#include "core/base/descriptor.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// NVIDIA's PCI vendor id, and the PCI base class of display and 3D controllers.
constexpr unsigned nvidia_vendor = 0x10de;
constexpr unsigned display_class = 0x03;

CpuList to_list(hwloc_const_bitmap_t set) {
  CpuList list;
  const int last = hwloc_bitmap_last(set);
  for (int index = hwloc_bitmap_first(set); index >= 0 && index <= last;
       index = hwloc_bitmap_next(set, index)) {
    list.push_back(index);
  }
  return list;
}

std::vector<hwloc_obj_t> objects(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> all;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;) {
    all.push_back(object);
  }
  return all;
}

// A node that has no CPUs of its own holds a GPU's memory, as on GH200 and GB200, or that of another device.
// hwloc shows it with the CPUs that are nearest, and labels it only if it is a whole GPU's and not a MIG
// instance's. But those CPUs also have their own node, which is as near and has a lower number.
std::vector<Machine::Memory> host_memories(hwloc_topology_t topology) {
  std::vector<Machine::Memory> nodes;
  for (hwloc_obj_t node : objects(topology, HWLOC_OBJ_NUMANODE)) {
    if (node->subtype == nullptr || std::string_view(node->subtype) != "GPUMemory")
      nodes.push_back({static_cast<int>(node->os_index), to_list(node->cpuset)});
  }
  std::ranges::sort(nodes, {}, [](const auto& one) { return std::pair(one.near.size(), one.node); });
  std::vector<Machine::Memory> own;
  CpuList served;
  for (const Machine::Memory& one : nodes) {
    // A node's CPUs may all be outside the job's cpuset.
    if (one.near.empty() || !without(one.near, served).empty()) own.push_back(one);
    served = either(served, one.near);
  }
  std::ranges::sort(own, {}, &Machine::Memory::node);
  return own;
}

hwloc_topology_t new_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_errno("cannot start hwloc");
  return topology;
}

// Removes what editors add and hwloc's parser refuses: carriage returns, and anything before the first tag.
std::string read_xml(const std::string& path) {
  if (::access(path.c_str(), R_OK) != 0) throw_errno("cannot read " + path);
  std::string text = read_small_file(path);
  std::erase(text, '\r');
  return text.erase(0, text.find('<'));
}

// hwloc 2 refuses the files of hwloc 3 only because of their version number. The CPUs, memory and PCI
// devices are written as before, and it skips what is new. Returns the file's own version.
std::string relabel_for_this_hwloc(std::string& xml) {
  const size_t label = xml.find("version=", xml.find("<topology "));
  if (label == std::string::npos) return {};
  const size_t start = std::min(label + std::string_view("version=\"").size(), xml.size());
  std::string version = xml.substr(start, xml.find_first_not_of("0123456789.", start) - start);
  if (HWLOC_API_VERSION < 0x30000 && version.starts_with("3.")) xml.replace(start, version.size(), "2.0");
  return version;
}

void load_xml(hwloc_topology_t topology, const std::string& path) {
  std::string xml = read_xml(path);
  const std::string version = relabel_for_this_hwloc(xml);
  if (hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size() + 1)) == 0 &&
      hwloc_topology_load(topology) == 0)
    return;
  if (parse_number<double>(version) >= 3) {
    throw std::runtime_error(path + " is in version " + version +
                             " of hwloc's format, which hwloc " HWLOC_VERSION
                             " cannot read; make it with 'lstopo --export-xml-flags v2 FILE.xml'");
  }
  throw std::runtime_error(path + " is not a topology; make one with 'lstopo FILE.xml'");
}

}  // namespace

CpuList Machine::cpus() const {
  CpuList all;
  for (const CpuList& core : cores) all.insert(all.end(), core.begin(), core.end());
  std::sort(all.begin(), all.end());
  return all;
}

Topology::Topology(const std::optional<std::string>& xml_path)
    : topology_(new_topology(), hwloc_topology_destroy) {
  // PCI devices only. Looking for OS devices would load the GPU's driver into the task.
  hwloc_topology_set_type_filter(topology_.get(), HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (xml_path) {
    load_xml(topology_.get(), *xml_path);
  } else if (hwloc_topology_load(topology_.get()) != 0) {
    throw_errno("hwloc cannot read this host's topology");
  }
}

Machine Topology::machine() const {
  hwloc_topology_t topology = topology_.get();
  Machine machine;
  hwloc_obj_t previous_core = nullptr;
  for (hwloc_obj_t cpu : objects(topology, HWLOC_OBJ_PU)) {
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    if (core == nullptr || core != previous_core)
      machine.cores.push_back(to_list((core != nullptr ? core : cpu)->cpuset));
    previous_core = core;
  }
  machine.memories = host_memories(topology);
  for (hwloc_obj_t device : objects(topology, HWLOC_OBJ_PCI_DEVICE)) {
    const auto& pci = device->attr->pcidev;
    if (pci.vendor_id != nvidia_vendor || pci.class_id >> 8 != display_class) continue;
    machine.gpus.push_back({fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func),
                            to_list(hwloc_get_non_io_ancestor_obj(topology, device)->cpuset)});
  }
  std::sort(machine.gpus.begin(), machine.gpus.end(),
            [](const auto& a, const auto& b) { return a.pci < b.pci; });
  return machine;
}

bool Topology::prefer_memory(const std::vector<int>& nodes) const {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> set(hwloc_bitmap_alloc(),
                                                                      hwloc_bitmap_free);
  for (const int node : nodes) hwloc_bitmap_set(set.get(), static_cast<unsigned>(node));
  // Without HWLOC_MEMBIND_STRICT, hwloc asks Linux for a preference.
  return hwloc_set_membind(topology_.get(), set.get(), HWLOC_MEMBIND_BIND,
                           HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) == 0;
}

}  // namespace gpu_profile
