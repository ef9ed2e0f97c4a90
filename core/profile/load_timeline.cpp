#include "core/profile/load_timeline.hpp"

#include <unordered_map>

#include "core/analysis/kernel_names.hpp"
#include "core/recording/reader.hpp"

namespace gpu_profile {
namespace {

using recording::Id;
using recording::Progress;

class Loader {
 public:
  Loader(const CommonClock& clock, Interval window) : clock_(clock), window_(window) {}

  void add(const recording::Batch& batch) {
    for (const auto& string : batch.rows<recording::String>()) strings_[string.id] = string.text;
    for (const auto& stream : batch.rows<recording::Stream>())
      devices_[stream.id] = static_cast<uint16_t>(stream.device);
    for (const auto& shape : batch.rows<recording::Shape>())
      shapes_[shape.id] = kernel_named(strings_[shape.name]);
    for (const auto& kernel : batch.rows<recording::Kernel>()) {
      const auto shape = shapes_.find(kernel.shape);
      add_work(kernel, shape != shapes_.end() ? shape->second : kernel_named(""));
    }
    for (const auto& copy : batch.rows<recording::Copy>()) add_work(copy, {0, WorkKind::copy});
    for (const auto& edge : batch.rows<recording::RangeEdge>()) add_mpi_edge(edge);
  }

  Timeline finish() && {
    std::sort(timeline_.work.begin(), timeline_.work.end(),
              [](const GpuWork& a, const GpuWork& b) { return a.span.start < b.span.start; });
    return std::move(timeline_);
  }

 private:
  struct Identity {
    uint32_t name;
    WorkKind kind;
  };

  Identity kernel_named(const std::string& mangled) {
    const auto [known, is_new] = kernels_.try_emplace(mangled);
    if (is_new) {
      const std::string name = mangled.empty() ? "[name lost]" : demangle(mangled);
      known->second = {static_cast<uint32_t>(timeline_.kernel_names.size()),
                       is_communication_kernel(name) ? WorkKind::communication : WorkKind::compute};
      timeline_.kernel_names.push_back(name);
    }
    return known->second;
  }

  void add_work(const recording::GpuEvent& event, Identity identity) {
    const Time start = clock_(event.start);
    const Interval span{start, std::max(start, clock_(event.start + event.duration))};
    if (span.end < window_.start || span.start > window_.end) return;
    if (event.progress == Progress::queued) {
      ++timeline_.never_started;
    } else {
      timeline_.work.push_back(
          {span, identity.name, devices_[event.stream], identity.kind, event.progress == Progress::finished});
    }
  }

  void add_mpi_edge(const recording::RangeEdge& edge) {
    if (edge.domain == 0 || edge.pairing != 0 || strings_[edge.domain] != recording::mpi_domain_name) return;
    if (edge.edge == recording::Edge::push) mpi_entered_[edge.thread] = clock_(edge.time);
    if (edge.edge != recording::Edge::pop) return;
    if (const auto entered = mpi_entered_.extract(edge.thread))
      timeline_.mpi_calls.push_back({entered.mapped(), clock_(edge.time)});
  }

  const CommonClock& clock_;
  Interval window_;
  std::unordered_map<Id, std::string> strings_;
  std::unordered_map<Id, uint16_t> devices_;  // by stream
  std::unordered_map<Id, Identity> shapes_;
  std::unordered_map<std::string, Identity> kernels_;  // by mangled name
  std::unordered_map<uint32_t, Time> mpi_entered_;     // by thread
  Timeline timeline_;
};

}  // namespace

Timeline load_timeline(const ProcessSource& source, Interval window) {
  Loader loader(source.clock, window);
  for (recording::Reader reader(source.path); reader.next();) loader.add(reader.tables());
  return std::move(loader).finish();
}

}  // namespace gpu_profile
