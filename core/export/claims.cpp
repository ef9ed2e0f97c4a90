#include "core/export/claims.hpp"

#include "core/analysis/collectives/mpi_calls.hpp"
#include "core/export/selection.hpp"

namespace gpu_profile::exporting {
namespace {

class ClaimFinder {
 public:
  ClaimFinder(const RankInput& rank, Interval span)
      : rank_(rank), all_(rank.collectives.all), span_(span), matched_keys_(all_.size()) {
    found_.world = hash_of({rank.identity.program, static_cast<uint64_t>(replica_of(rank.process))});
    for (const Attendance& one : rank.collectives.attendances)
      matched_keys_[one.collective] = std::max(matched_keys_[one.collective], one.key);
  }

  void add_kernels() {
    const Timeline& timeline = rank_.timeline;
    for (Index index = 0; index < size_of(all_); ++index) {
      const Collective& one = all_[index];
      if (one.work == no_index || !one.is_first_part || !touches(one.span, span_)) continue;
      const GpuWork& work = timeline.work[one.work];
      const Claim blank{.part = {.collective = index, .bytes = one.bytes},
                        .party = {rank_.identity.rank, Stream{work.device, work.stream}},
                        .completer = index,
                        .communicator = one.communicator,
                        .size = one.size};
      const size_t before = found_.claims.size();
      if (const NcclLaunch* launch = timeline.nccl_launch_of(work)) {
        for (Index call = launch->first; call < launch->end; ++call)
          add_nccl_call(blank, timeline.nccl_calls[call]);
      }
      if (found_.claims.size() > before) continue;
      // The analysis may have matched it by its kernel alone, which does not say who sends to whom.
      Claim& claim = found_.claims.emplace_back(blank);
      claim.part.operation = operation(rank_.collectives.names[one.name]);
      claim.key = one.point_to_point ? 0 : matched_keys_[index];
    }
  }

  // The analysis has dropped the messages by now, so the calls are read again.
  void add_mpi(bool measured_clocks) {
    Collectives mpi;
    add_mpi_calls(rank_.timeline, static_cast<Index>(number(rank_.identity.rank)), measured_clocks, mpi);
    first_mpi_ = static_cast<Index>(std::ranges::find(all_, no_index, &Collective::work) - all_.begin());
    add_blocking_collectives(mpi);
    add_message_ends(mpi);
    found_.ends = std::move(mpi.messages);
  }

  RankClaims finish() && {
    found_.claims.shrink_to_fit();
    return std::move(found_);
  }

 private:
  std::string_view operation(std::string_view name) {
    const auto known = found_.operations.find(name);
    return known != found_.operations.end() ? *known : *found_.operations.emplace(name).first;
  }

  void add_nccl_call(Claim claim, const NcclCall& call) {
    const std::string_view name = rank_.timeline.names[call.name];
    const bool receives = name == "ncclRecv", sends = name == "ncclSend";
    const auto channel =
        channel_of(call.communicator, call.peer, receives, rank_.communicator_ranks, call.device);
    if (!channel || call.sequence == recording::unnumbered || (sends || receives) != (call.peer >= 0)) return;
    if (sends || receives) claim.part.kind = sends ? MeetingPart::Kind::send : MeetingPart::Kind::receive;
    claim.part.operation = operation(name.substr(name.starts_with("nccl") ? 4 : 0));
    claim.part.bytes = call.bytes;
    claim.key = hash_of({*channel, call.sequence});
    claim.communicator = call.communicator;
    claim.root = call.root;
    if (const auto own = rank_.communicator_ranks.find(call.communicator);
        own != rank_.communicator_ranks.end()) {
      const std::map<int, int>& by_device = own->second.by_device;
      claim.size = own->second.size;
      claim.own = by_device.contains(call.device) ? by_device.at(call.device) : own->second.rank;
    }
    found_.claims.push_back(claim);
  }

  // The place among all collectives of the rank's Nth call of MPI, or no_index if it is not exported.
  [[nodiscard]] Index exported_call(Index call) const {
    return call < size_of(all_) - first_mpi_ && touches(all_[first_mpi_ + call].span, span_)
               ? first_mpi_ + call
               : no_index;
  }

  void add_blocking_collectives(const Collectives& mpi) {
    std::map<std::pair<Index, uint64_t>, uint32_t> counts;
    for (const Collective& call : mpi.all) ++counts[{call.name, call.communicator}];
    for (const RankArrival& arrival : mpi.arrivals) {
      const Collective& call = mpi.all[arrival.collective];
      const Index index = exported_call(arrival.collective);
      if (index == no_index || call.lacks_peers) continue;
      const bool is_confirmed = matched_keys_[index] != 0 || call.size == 1;
      found_.claims.push_back(
          {.part = {.collective = index, .bytes = call.bytes, .operation = operation(mpi.names[call.name])},
           .party = {rank_.identity.rank},
           .completer = index,
           .key = call.communicator != 0 ? arrival.key : matched_keys_[index],
           .communicator = call.communicator,
           .size = call.size,
           .in_doubt_among = is_confirmed ? 0 : counts[{call.name, call.communicator}]});
    }
  }

  void add_message_ends(const Collectives& mpi) {
    using recording::MessageRole;
    std::map<uint64_t, const MpiMessage*> by_channel;
    for (const MpiMessage& message : rank_.timeline.mpi_messages) by_channel[message.channel] = &message;
    for (const MessageEnd& end : mpi.messages) {
      Claim claim{.part = {.collective = exported_call(end.poster)},
                  .party = {rank_.identity.rank},
                  .completer = exported_call(end.completer),
                  .end = end.end};
      const bool is_posted = claim.part.collective != no_index, is_completed = claim.completer != no_index;
      const auto message = by_channel.find(end.key);
      if (end.role == MessageRole::collective && is_posted && is_completed) {
        const Collective& call = mpi.all[end.poster];
        claim.part.operation = operation(mpi.names[call.name]);
        claim.communicator = call.communicator;
        claim.size = call.size;
      } else if (message != by_channel.end() && ((end.role == MessageRole::send && is_posted) ||
                                                 (end.role == MessageRole::receive && is_completed))) {
        claim.part.kind =
            end.role == MessageRole::send ? MeetingPart::Kind::send : MeetingPart::Kind::receive;
        claim.communicator = message->second->communicator;
        claim.size = message->second->size;
        claim.channel = end.key;
      } else {
        continue;
      }
      found_.claims.push_back(claim);
    }
  }

  const RankInput& rank_;
  const std::vector<Collective>& all_;
  Interval span_;
  std::vector<uint64_t> matched_keys_;  // by collective: of a meeting that the analysis found, or 0
  Index first_mpi_ = 0;
  RankClaims found_;
};

}  // namespace

RankClaims claims_of(const RankInput& rank, Interval span, bool measured_clocks) {
  ClaimFinder finder(rank, span);
  finder.add_kernels();
  finder.add_mpi(measured_clocks);
  return std::move(finder).finish();
}

}  // namespace gpu_profile::exporting
