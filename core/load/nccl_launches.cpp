#include "core/load/nccl_launches.hpp"

#include <map>

#include "core/load/nccl_members.hpp"

namespace gpu_profile {
namespace {

// A group has kernels of its own for each GPU. Without each call's GPU, those carry nothing.
std::vector<NcclGroup> split_by_device(NcclGroup group) {
  std::map<int, NcclGroup> by_device;
  for (const NcclKernel& kernel : group.kernels) by_device[kernel.device].kernels.push_back(kernel);
  const bool calls_differ = std::ranges::any_of(
      group.calls, [&](const NcclCall& call) { return call.device != group.calls[0].device; });
  std::vector<NcclGroup> parts;
  if (by_device.size() <= 1 && !calls_differ) {
    parts.push_back(std::move(group));
    return parts;
  }
  for (const NcclCall& call : group.calls) by_device[call.device].calls.push_back(call);
  for (auto& [device, own] : by_device) {
    if (!own.calls.empty()) parts.push_back(std::move(own));
  }
  return parts;
}

// It also has one for each communicator. NCCL launches them in the order of their ids from 2.26 on, and
// before that in the order of their first calls. Returns nothing if the kernels fit neither.
std::vector<NcclGroup> split_by_communicator(const NcclGroup& group, const Timeline& timeline,
                                             bool launches_by_id) {
  if (group.kernels.size() < 2) return {};
  std::vector<NcclGroup> by_call;
  std::map<uint64_t, size_t> places;
  for (const NcclCall& call : group.calls) {
    const size_t place = places.try_emplace(call.communicator, places.size()).first->second;
    by_call.resize(places.size());
    by_call[place].calls.push_back(call);
  }
  if (by_call.size() != group.kernels.size()) return {};
  std::vector<NcclGroup> by_id;
  for (const auto& [communicator, place] : places) by_id.push_back(by_call[place]);
  for (std::vector<NcclGroup>* parts : {launches_by_id ? &by_id : &by_call, &by_call}) {
    bool fits = true;
    for (auto kernel = group.kernels.begin(); NcclGroup & part : *parts) {
      part.kernels = {*kernel++};
      fits &= std::ranges::any_of(part.calls, [&](const NcclCall& call) {
        return can_carry(*part.kernels[0].operation, timeline.names[call.name]);
      });
    }
    if (fits) return std::move(*parts);
  }
  return {};
}

void add_nccl_group(const NcclGroup& group, Timeline& timeline) {
  const bool finished = std::ranges::any_of(group.kernels, &NcclKernel::finished);
  const Index first = size_of(timeline.nccl_calls);
  for (const NcclCall& call : group.calls) timeline.nccl_calls.emplace_back(call).finished = finished;
  for (uint32_t part = 0; const NcclKernel& kernel : group.kernels)
    timeline.nccl_launches.push_back(
        {kernel.launch, first, size_of(timeline.nccl_calls), part++, kernel.in_graph});
}

}  // namespace

void join_nccl_calls(Timeline& timeline, const ProcessInfo& process) {
  NcclGroups groups = timeline.nccl_calls.empty() ? NcclGroups() : find_nccl_groups(timeline, process);
  timeline.graph_kernels = std::vector<GraphKernel>();
  timeline.nccl_calls.clear();
  if (!process.imported) number_for_each_member(groups.all, process);
  const bool launches_by_id = !field(process.versions, "nccl").starts_with("2.25");
  for (NcclGroup& group : groups.all) {
    for (const NcclGroup& of_device : split_by_device(std::move(group))) {
      const std::vector<NcclGroup> parts = split_by_communicator(of_device, timeline, launches_by_id);
      if (parts.empty()) add_nccl_group(of_device, timeline);
      for (const NcclGroup& part : parts) add_nccl_group(part, timeline);
    }
  }
  std::ranges::sort(timeline.nccl_launches, {}, [](const NcclLaunch& one) {
    return std::pair(one.launch, one.in_graph ? one.in_graph->start : Time(0));
  });
}

}  // namespace gpu_profile
