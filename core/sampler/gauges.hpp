// What is read now and then: a GPU's clocks, power and heat from NVML, and the node's network traffic.
#pragma once

#include <functional>
#include <optional>

#include "core/sampler/counter.hpp"
#include "core/vendor/vendor_library.hpp"

namespace gpu_profile {

struct Gauge {
  Counter counter;
  std::function<std::optional<double>()> read;
  bool is_running_total = false;  // its rate is sampled
};

// It only reads: no setting of the GPU is changed.
class Nvml {
 public:
  // Nothing if the library is not beside the driver or on the path, or does not know that GPU.
  static std::optional<Nvml> open(const std::string& driver_path, const std::string& pci);

  [[nodiscard]] std::vector<Gauge> gauges() const;
  // Those that have a CUDA context on the GPU.
  [[nodiscard]] std::vector<int> processes() const;

 private:
  Nvml(VendorLibrary library, void* device) : library_(library), device_(device) {}

  template <class Value, class... Arguments>
  std::optional<Value> get(const char* function, Arguments... arguments) const;

  VendorLibrary library_;
  void* device_;
};

// Of all InfiniBand ports together, and of all physical Ethernet ports. `classes` is sysfs's folder "class".
std::vector<Gauge> network_gauges(const std::string& classes);

class Gauges {
 public:
  explicit Gauges(SampleSink& sink) : sink_(sink) {}

  // Leaves out those that cannot be read.
  void add(const std::vector<Gauge>& gauges);

  // One sample of each, for the time since the last call, unless a pause came between.
  void read();
  void pause() { last_read_.reset(); }

 private:
  struct Entry {
    Gauge gauge;
    uint32_t counter;
    std::optional<double> last;
  };

  SampleSink& sink_;
  std::vector<Entry> entries_;
  std::optional<Time> last_read_;
};

}  // namespace gpu_profile
