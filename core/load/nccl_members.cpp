#include "core/load/nccl_members.hpp"

#include <set>
#include <utility>

namespace gpu_profile {
namespace {

struct OwnMembers {
  size_t described = 0;
  std::set<int> of_kernels, of_calls;  // the GPUs that ran them, and those that were current
  bool calls_tell = true;              // each call's current GPU is one that ran its group

  [[nodiscard]] size_t count() const { return std::max(described, of_kernels.size()); }
};

std::map<uint64_t, OwnMembers> own_members_of(const std::vector<NcclGroup>& groups,
                                              const ProcessInfo& process) {
  std::map<uint64_t, OwnMembers> members;
  for (const CommunicatorInfo& made : process.communicators) {
    if (made.size > 0) ++members[made.id].described;
  }
  for (const NcclGroup& group : groups) {
    const bool has_one_communicator = std::ranges::all_of(
        group.calls, [&](const NcclCall& call) { return call.communicator == group.calls[0].communicator; });
    std::set<int> ran, current;
    for (const NcclKernel& kernel : group.kernels) ran.insert(kernel.device);
    for (const NcclCall& call : group.calls) current.insert(call.device);
    const bool calls_tell = std::ranges::includes(current, ran);
    for (const NcclCall& call : group.calls) {
      OwnMembers& own = members[call.communicator];
      own.of_calls.insert(call.device);
      own.calls_tell &= calls_tell;
      if (has_one_communicator || ran.size() == 1) own.of_kernels.insert(ran.begin(), ran.end());
      if (calls_tell && ran.contains(call.device)) own.of_kernels.insert(call.device);
    }
  }
  members.erase(0);
  return members;
}

// One thread makes each collective for all members in one group: member by member, or call by call.
bool number_in_step(const std::vector<NcclCall*>& calls, const OwnMembers& members) {
  const size_t count = members.count();
  const size_t each = calls.size() / count;
  const uint64_t first = calls[0]->sequence;
  if (calls.size() % count != 0 || first % count != 0 || first == recording::unnumbered) return false;
  const std::vector<int> devices(members.of_kernels.begin(), members.of_kernels.end());
  for (const bool call_by_call : {true, false}) {
    const auto call_of = [&](size_t member, size_t place) {
      return calls[call_by_call ? place * count + member : member * each + place];
    };
    bool are_alike = true;
    for (size_t index = 0; index < calls.size(); ++index) {
      const NcclCall &own = *call_of(index % count, index / count), &other = *call_of(0, index / count);
      are_alike &= own.peer < 0 && own.name == other.name && own.bytes == other.bytes;
    }
    if (!are_alike) continue;
    for (size_t index = 0; index < calls.size(); ++index) {
      NcclCall& own = *call_of(index % count, index / count);
      own.sequence = first / count + index / count;
      own.device = index % count < devices.size() ? devices[index % count] : -1;
    }
    return true;
  }
  return false;
}

}  // namespace

void number_for_each_member(std::vector<NcclGroup>& groups, const ProcessInfo& process) {
  const std::map<uint64_t, OwnMembers> members = own_members_of(groups, process);
  for (NcclGroup& group : groups) {
    std::map<uint64_t, std::vector<NcclCall*>> in_step;
    for (NcclCall& call : group.calls) {
      const uint64_t on_other_gpus = std::exchange(call.on_other_gpus, 0);
      const auto own = members.find(call.communicator);
      if (own == members.end()) continue;
      if (own->second.count() <= 1) {
        if (!own->second.of_kernels.empty()) call.device = *own->second.of_kernels.begin();
      } else if (!own->second.calls_tell || own->second.of_calls.size() == 1) {
        in_step[call.communicator].push_back(&call);
      } else if (call.sequence != recording::unnumbered) {
        call.sequence -= on_other_gpus;
      }
    }
    for (const auto& [communicator, calls] : in_step) {
      if (number_in_step(calls, members.at(communicator))) continue;
      for (NcclCall* call : calls)
        std::tie(call->sequence, call->device) = std::pair(recording::unnumbered, -1);
    }
  }
}

}  // namespace gpu_profile
