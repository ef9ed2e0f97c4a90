#include "core/import/kineto/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/text.hpp"
#include "core/import/kineto/loose_json.hpp"
#include "core/import/kineto/values.hpp"

namespace gpu_profile::kineto {
namespace {

// PyTorch has many names for each: "all_gather", "_allgather_base", "allgather_into_tensor_coalesced".
std::string_view nccl_name_of(std::string_view collective) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> calls{{
      {"allreduce", "ncclAllReduce"},
      {"barrier", "ncclAllReduce"},
      {"allgather", "ncclAllGather"},
      {"reducescatter", "ncclReduceScatter"},
      {"alltoall", "ncclAlltoAll"},
      {"broadcast", "ncclBroadcast"},
      {"reduce", "ncclReduce"},
      {"gather", "ncclGather"},
      {"scatter", "ncclScatter"},
      {"send", "ncclSend"},
      {"recv", "ncclRecv"},
  }};
  std::string plain = lower_case(collective);
  std::erase(plain, '_');
  for (const auto& [prefix, call] : calls) {
    if (plain.starts_with(prefix)) return call;
  }
  return {};
}

// 0 if the type is unknown.
uint64_t element_size(std::string_view type) {
  static const std::map<std::string_view, uint64_t> sizes{
      {"Bool", 1},   {"Byte", 1},   {"Char", 1},         {"Short", 2},
      {"UInt16", 2}, {"Half", 2},   {"BFloat16", 2},     {"Int", 4},
      {"UInt32", 4}, {"Float", 4},  {"ComplexHalf", 4},  {"Long", 8},
      {"UInt64", 8}, {"Double", 8}, {"ComplexFloat", 8}, {"ComplexDouble", 16}};
  if (type.starts_with("Float8") || type.starts_with("Float4")) return 1;
  const auto size = sizes.find(type);
  return size == sizes.end() ? 0 : size->second;
}

uint64_t nccl_bytes(std::string_view call, const Arguments& arguments) {
  const auto count = [](std::string_view text) {
    return static_cast<uint64_t>(std::max<int64_t>(scaled_decimal(text).value_or(0), 0));
  };
  const bool by_output = call == "ncclReduceScatter" || call == "ncclScatter" || call == "ncclRecv";
  const uint64_t bytes = count(by_output ? arguments.elements_out : arguments.elements_in) *
                         element_size(arguments.element_type);
  return call == "ncclAlltoAll" ? bytes / std::max<uint64_t>(count(arguments.group_size), 1) : bytes;
}

// Empty unless the whole list is there: PyTorch cuts a long one short with "...".
std::vector<int> listed_ranks(std::string_view text) {
  std::vector<int> ranks;
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  for (const std::string& part : split(text.substr(1, text.size() - 2), ',')) {
    const auto rank = rank_number(trim(part));
    if (!rank) return {};
    ranks.push_back(*rank);
  }
  return ranks;
}

}  // namespace

int ProcessGroup::index_of(int rank) const {
  if (!ranks.empty()) {
    const auto found = std::find(ranks.begin(), ranks.end(), rank);
    return found == ranks.end() ? -1 : static_cast<int>(found - ranks.begin());
  }
  if (stride == 0 || rank < first || (rank - first) % stride != 0) return -1;
  return (rank - first) / stride < size ? (rank - first) / stride : -1;
}

void NcclCallFinder::add_kernel(uint32_t correlation, std::optional<Span> span, DeviceAndStream stream,
                                const Arguments& arguments) {
  kernels_.try_emplace(correlation, Kernel{span.value_or(no_time), stream, message_of(arguments)});
}

void NcclCallFinder::add_operator(Span span, uint32_t thread, const Arguments& arguments) {
  if (const Message message = message_of(arguments); !message.call.empty())
    operators_.push_back({span, thread, message});
}

bool NcclCallFinder::find_launches(uint32_t main_thread) {
  std::erase_if(launches_, [&](const Launch& launch) { return !kernels_.contains(launch.correlation); });
  has_launches_ = !launches_.empty() || kernels_.empty();
  if (has_launches_) return true;
  // An operator is over long before its kernel starts.
  operators_.clear();
  for (const auto& [correlation, kernel] : kernels_)
    launches_.push_back({kernel.span, correlation, main_thread, kernel.stream});
  return false;
}

// By time. One that has none goes behind the launch with the correlation id before its own.
void NcclCallFinder::sort_launches(Span valid) {
  std::stable_sort(launches_.begin(), launches_.end(),
                   [](const Launch& a, const Launch& b) { return a.correlation < b.correlation; });
  int64_t latest = INT64_MIN;
  DeviceAndStream latest_stream;
  for (Launch& launch : launches_) {
    if (!valid.holds(launch.span))
      std::tie(launch.span, launch.stream) = std::pair(Span{latest, INT64_MAX}, latest_stream);
    latest = launch.span.start;
    latest_stream = launch.stream;
  }
  std::stable_sort(launches_.begin(), launches_.end(), [](const Launch& a, const Launch& b) {
    return std::tie(a.span.start, a.stream) < std::tie(b.span.start, b.stream);
  });
}

NcclCallFinder::Message NcclCallFinder::message_of(const Arguments& arguments) {
  const std::string_view call = nccl_name_of(arguments.collective);
  if (call.empty()) return {};
  const GroupHint hint{std::string(arguments.group_name), std::string(arguments.group_ranks),
                       rank_number(arguments.group_size), rank_number(arguments.first_rank),
                       rank_number(arguments.rank_stride)};
  return {call, &hints_.try_emplace(hint).first->first, nccl_bytes(call, arguments),
          scaled_decimal(arguments.sequence), rank_number(arguments.peer)};
}

// By time, since what "External id" refers to differs between versions.
const NcclCallFinder::Message* NcclCallFinder::operator_around(const Launch& launch) const {
  const int64_t time = launch.span.start;
  const auto after =
      std::partition_point(operators_.begin(), operators_.end(), [&](const CollectiveOperator& other) {
        return std::tie(other.thread, other.span.start) <= std::tie(launch.thread, time);
      });
  const bool inside =
      after != operators_.begin() && after[-1].thread == launch.thread && after[-1].span.end >= time;
  return inside ? &after[-1].message : nullptr;
}

ProcessGroup NcclCallFinder::group_of(const GroupHint& hint, const Header& header) {
  ProcessGroup group{hint.size.value_or(0), listed_ranks(hint.ranks)};
  const auto configured = header.group_ranks.find(hint.name);
  if (group.ranks.empty() && configured != header.group_ranks.end()) group.ranks = configured->second;
  if (!group.ranks.empty()) {
    group.size = static_cast<int>(group.ranks.size());
    group.first = group.ranks[0];
  } else if (hint.first && hint.stride > 0) {
    group.first = *hint.first;
    group.stride = *hint.stride;
  } else if (group.size == header.world_size) {
    group.stride = 1;
  } else if (hint.ranks.starts_with('[')) {
    group.first = rank_number(hint.ranks.substr(1, hint.ranks.find(',') - 1)).value_or(0);
  }
  return group;
}

std::vector<NamedNcclCall> NcclCallFinder::resolve(const Header& header, Span valid,
                                                   std::map<uint64_t, ProcessGroup>& groups,
                                                   MeetingSampler& meetings) {
  sort_launches(valid);
  std::sort(operators_.begin(), operators_.end(),
            [](const CollectiveOperator& a, const CollectiveOperator& b) {
              return std::tie(a.thread, a.span.start) < std::tie(b.thread, b.span.start);
            });

  // 0 if the hint does not tell the group from others.
  const auto id_of = [&](const GroupHint& hint) {
    uint64_t& id = hints_.at(hint);
    if (id != 0) return id;
    ProcessGroup group = group_of(hint, header);
    if (group.size == 0 || (hint.name.empty() && group.ranks.empty() && group.stride == 0)) return id;
    // Groups that were split off together can share a name, and old versions give none.
    const int step = group.size == 1 ? 1 : group.ranks.empty() ? group.stride : group.ranks[1] - group.first;
    id = recording::checksum(
        fmt::format("{}/{}/{}/{}", hint.name, group.size, group.first, hint.name.empty() ? step : 0));
    ProcessGroup& known = groups[id];
    if (known.ranks.empty() && known.stride == 0) {
      group.numbered = known.numbered;
      known = std::move(group);
    }
    return id;
  };

  std::vector<NamedNcclCall> calls;
  const Message* previous = nullptr;
  for (const Launch& launch : launches_) {
    const auto kernel = kernels_.extract(launch.correlation);
    if (!kernel) continue;
    const auto& [kernel_span, stream, of_kernel] = kernel.mapped();
    const bool timed = valid.holds(launch.span) && valid.holds(kernel_span);
    if (timed && has_launches_) meetings.add_kernel(launch.span.start, kernel_span);
    // The operator says more than its kernels, of which it may have several.
    const Message* const of_operator = valid.holds(launch.span) ? operator_around(launch) : nullptr;
    if (of_operator != nullptr && of_operator == std::exchange(previous, of_operator)) continue;
    const bool operator_tells = of_operator != nullptr && id_of(*of_operator->group) != 0;
    const Message& message = operator_tells ? *of_operator : of_kernel;
    const uint64_t id = message.call.empty() ? 0 : id_of(*message.group);
    if (id == 0) continue;

    ProcessGroup& group = groups.at(id);
    const auto sequence = message.sequence ? message.sequence : of_kernel.sequence;
    if (timed && group.size > 1) {
      meetings.add_collective(has_launches_ ? std::optional(launch.span.start) : std::nullopt, kernel_span,
                              message.call, id, sequence);
    }
    recording::NcclCall row{static_cast<recording::Ticks>(timed ? launch.span.start : valid.start - 1),
                            launch.thread,
                            0,
                            id,
                            static_cast<uint64_t>(sequence.value_or(0)),
                            message.bytes};
    if (message.call == "ncclSend" || message.call == "ncclRecv") {
      const auto peer = message.peer ? message.peer : of_kernel.peer;
      row.peer = peer ? group.index_of(*peer) : -1;
    } else if (sequence.value_or(-1) < 0) {
      group.numbered = false;
    }
    calls.push_back({message.call, row});
  }
  return calls;
}

}  // namespace gpu_profile::kineto
