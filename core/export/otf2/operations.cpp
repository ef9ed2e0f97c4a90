#include "core/export/otf2/operations.hpp"

#include "core/base/text.hpp"

namespace gpu_profile::exporting::otf2 {
namespace {

// How often a rank sends or receives the bytes that the reports count for it.
enum class Times : uint8_t { once, for_each_rank, unless_root, once_if_root, for_each_if_root };

struct Operation {
  std::string_view name;  // in lower case, with no prefix and no underscores
  OTF2_CollectiveOp code;
  OTF2_RegionRole role;
  Times sent = Times::once, received = Times::once;
};

constexpr OTF2_RegionRole to_all = OTF2_REGION_ROLE_COLL_ONE2ALL, to_one = OTF2_REGION_ROLE_COLL_ALL2ONE,
                          among_all = OTF2_REGION_ROLE_COLL_ALL2ALL;

constexpr auto operations = std::to_array<Operation>({
    {"allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, among_all},
    {"allgather", OTF2_COLLECTIVE_OP_ALLGATHER, among_all, Times::once, Times::for_each_rank},
    {"allgatherv", OTF2_COLLECTIVE_OP_ALLGATHERV, among_all},
    {"reducescatter", OTF2_COLLECTIVE_OP_REDUCE_SCATTER, among_all, Times::for_each_rank},
    {"reducescatterblock", OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK, among_all, Times::for_each_rank},
    {"alltoall", OTF2_COLLECTIVE_OP_ALLTOALL, among_all, Times::for_each_rank, Times::for_each_rank},
    {"alltoallv", OTF2_COLLECTIVE_OP_ALLTOALLV, among_all},
    {"alltoallw", OTF2_COLLECTIVE_OP_ALLTOALLW, among_all},
    {"barrier", OTF2_COLLECTIVE_OP_BARRIER, OTF2_REGION_ROLE_BARRIER},
    {"bcast", OTF2_COLLECTIVE_OP_BCAST, to_all, Times::once_if_root, Times::unless_root},
    {"broadcast", OTF2_COLLECTIVE_OP_BCAST, to_all, Times::once_if_root, Times::unless_root},
    {"scatter", OTF2_COLLECTIVE_OP_SCATTER, to_all, Times::for_each_if_root},
    {"scatterv", OTF2_COLLECTIVE_OP_SCATTERV, to_all},
    {"reduce", OTF2_COLLECTIVE_OP_REDUCE, to_one, Times::once, Times::once_if_root},
    {"gather", OTF2_COLLECTIVE_OP_GATHER, to_one, Times::once, Times::for_each_if_root},
    {"gatherv", OTF2_COLLECTIVE_OP_GATHERV, to_one},
    {"scan", OTF2_COLLECTIVE_OP_SCAN, OTF2_REGION_ROLE_COLL_OTHER},
    {"exscan", OTF2_COLLECTIVE_OP_EXSCAN, OTF2_REGION_ROLE_COLL_OTHER},
});

const Operation* operation_named(std::string_view name) {
  if (name.starts_with("MPI_")) name.remove_prefix(name.starts_with("MPI_I") ? 5 : 4);
  std::string plain = lower_case(name);
  std::erase(plain, '_');
  const auto* const found = std::ranges::find(operations, plain, &Operation::name);
  return found == operations.end() ? nullptr : found;
}

uint64_t bytes_of(Times times, const MeetingPart& part, uint64_t size) {
  const bool is_only_for_root = times == Times::once_if_root || times == Times::for_each_if_root;
  if (part.is_root ? times == Times::unless_root : is_only_for_root) return 0;
  return part.bytes * (times == Times::for_each_rank || times == Times::for_each_if_root ? size : 1);
}

}  // namespace

OTF2_RegionRole role_of_operation(std::string_view name) {
  if (const Operation* operation = operation_named(name)) return operation->role;
  if (has_any(name, {"Send", "send", "Recv", "recv", "robe", "MPI_Start"}))
    return OTF2_REGION_ROLE_POINT2POINT;
  return has_any(name, {"MPI_Wait", "MPI_Test"}) ? OTF2_REGION_ROLE_FUNCTION : OTF2_REGION_ROLE_COLL_OTHER;
}

bool can_be_written(const MeetingPart& part) {
  return part.kind != MeetingPart::Kind::collective || operation_named(part.operation) != nullptr;
}

OTF2_ErrorCode write_beginning(OTF2_EvtWriter* writer, OTF2_TimeStamp time, const MeetingPart& part) {
  if (part.kind == MeetingPart::Kind::collective) {
    return part.ends ? OTF2_EvtWriter_MpiCollectiveBegin(writer, nullptr, time)
                     : OTF2_EvtWriter_NonBlockingCollectiveRequest(writer, nullptr, time, part.request);
  }
  if (part.kind == MeetingPart::Kind::receive)
    return part.ends ? OTF2_SUCCESS : OTF2_EvtWriter_MpiIrecvRequest(writer, nullptr, time, part.request);
  return part.ends ? OTF2_EvtWriter_MpiSend(writer, nullptr, time, part.peer, part.communicator, part.tag,
                                            part.bytes)
                   : OTF2_EvtWriter_MpiIsend(writer, nullptr, time, part.peer, part.communicator, part.tag,
                                             part.bytes, part.request);
}

OTF2_ErrorCode write_ending(OTF2_EvtWriter* writer, OTF2_TimeStamp time, const MeetingPart& part,
                            uint64_t size) {
  if (part.kind == MeetingPart::Kind::send)
    return part.begins ? OTF2_SUCCESS : OTF2_EvtWriter_MpiIsendComplete(writer, nullptr, time, part.request);
  if (part.kind == MeetingPart::Kind::receive) {
    return part.begins ? OTF2_EvtWriter_MpiRecv(writer, nullptr, time, part.peer, part.communicator, part.tag,
                                                part.bytes)
                       : OTF2_EvtWriter_MpiIrecv(writer, nullptr, time, part.peer, part.communicator,
                                                 part.tag, part.bytes, part.request);
  }
  const Operation& operation = *operation_named(part.operation);
  const bool has_root = operation.role == to_all || operation.role == to_one;
  const uint32_t root = has_root && part.peer != no_index ? part.peer : uint32_t{OTF2_COLLECTIVE_ROOT_NONE};
  const uint64_t sent = bytes_of(operation.sent, part, size),
                 received = bytes_of(operation.received, part, size);
  return part.begins ? OTF2_EvtWriter_MpiCollectiveEnd(writer, nullptr, time, operation.code,
                                                       part.communicator, root, sent, received)
                     : OTF2_EvtWriter_NonBlockingCollectiveComplete(writer, nullptr, time, operation.code,
                                                                    part.communicator, root, sent, received,
                                                                    part.request);
}

}  // namespace gpu_profile::exporting::otf2
