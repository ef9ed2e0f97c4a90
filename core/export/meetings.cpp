#include "core/export/meetings.hpp"

#include "core/base/text.hpp"

namespace gpu_profile::exporting {
namespace {

// A rank may be done with these before another has come, so that their times cannot confirm that they met.
bool may_finish_alone(std::string_view operation) {
  return operation == "MPI_Reduce" ||
         has_any(operation, {"_Bcast", "_Gather", "_Scatter", "can", "_Neighbor"});
}

}  // namespace

Meetings::Meetings(std::map<Rank, RankClaims> ranks, std::optional<Time> clock_error)
    : ranks_(std::move(ranks)) {
  match_mpi(clock_error.value_or(Time(0)));
  std::vector<Claim*> all;
  for (auto& [rank, own] : ranks_) {
    for (uint32_t request = 0; Claim & claim : own.claims) {
      claim.part.request = ++request;
      Uses& uses = uses_[key_of(claim)];
      uses.members.emplace(rank, claim.party.stream.value_or(Stream()).device);
      if (!claim.party.stream || claim.part.kind != MeetingPart::Kind::collective)
        uses.messengers.emplace(claim.own, claim.party);
      if (claim.key == 0) {
        ++parts_left_out_;
        continue;
      }
      claim.key = hash_of({claim.key, own.world});
      all.push_back(&claim);
    }
  }
  std::ranges::stable_sort(all, {}, [](const Claim* claim) { return std::pair(claim->key, claim->own); });
  uint64_t meetings = 0;
  for (auto first = all.begin(); first != all.end();) {
    const std::span parts(first, std::find_if(first, all.end(), [&](const Claim* other) {
                            return other->key != (*first)->key;
                          }));
    first += std::ssize(parts);
    if (parts[0]->part.kind == MeetingPart::Kind::collective ? settle_collective(parts)
                                                             : settle_message(parts)) {
      ++meetings;
      for (Claim* claim : parts) claim->part.meeting = meetings;
    } else {
      parts_left_out_ += parts.size();
    }
  }
}

void Meetings::match_mpi(Time clock_error) {
  std::vector<MessageEnd> ends;
  for (auto& [rank, own] : ranks_) {
    const std::vector<MessageEnd> taken = std::move(own.ends);
    ends.insert(ends.end(), taken.begin(), taken.end());
  }
  for (const MessageMatch& match : match_messages(std::move(ends), clock_error)) {
    std::vector<Claim>& claims = ranks_.at(Rank{static_cast<int>(match.process)}).claims;
    // Those that have an end come last, in its order.
    const auto claim = std::ranges::partition_point(
        claims, [&](const Claim& one) { return one.end == no_index || one.end < match.end; });
    if (match.is_with_probe || claim == claims.end() || claim->end != match.end) continue;
    claim->key = match.key;
    claim->part.bytes = match.bytes;
  }
}

Meetings::CommunicatorKey Meetings::key_of(const Claim& claim) const {
  return {ranks_.at(claim.party.rank).world, !claim.party.stream, claim.communicator};
}

Index Meetings::communicator_of(const Claim& claim, std::vector<Party> members) {
  const auto [known, is_new] =
      known_communicators_.try_emplace({key_of(claim), members}, size_of(communicators_));
  if (is_new)
    communicators_.push_back({!claim.party.stream, claim.communicator, claim.size, std::move(members)});
  return known->second;
}

Meetings::Uses& Meetings::uses_for_messages(const Claim& claim) {
  Uses& uses = uses_.at(key_of(claim));
  if (uses.of_messages != no_index) return uses;
  std::vector<Party> members;
  for (const auto& [own, party] : uses.messengers) {
    if (uses.places.try_emplace(party, size_of(members)).second) members.push_back(party);
  }
  uses.of_messages = communicator_of(claim, std::move(members));
  return uses;
}

bool Meetings::settle_message(std::span<Claim*> parts) {
  if (parts.size() != 2) return false;
  if (parts[0]->part.kind != MeetingPart::Kind::send) std::swap(parts[0], parts[1]);
  Claim &send = *parts[0], &receive = *parts[1];
  if (send.part.kind != MeetingPart::Kind::send || receive.part.kind != MeetingPart::Kind::receive ||
      key_of(send) != key_of(receive))
    return false;
  const Uses& uses = uses_for_messages(send);
  auto& tags = tags_[{uses.of_messages, send.party.rank, receive.party.rank}];
  const uint32_t tag = tags.try_emplace(send.channel, size_of(tags)).first->second;
  for (const auto& [own, other] : {std::pair(&send, &receive), std::pair(&receive, &send)}) {
    own->part.communicator = uses.of_messages;
    own->part.peer = uses.places.at(other->party);
    own->part.peer_rank = other->party.rank;
    own->part.tag = tag;
    own->part.bytes = send.part.bytes;
  }
  return true;
}

bool Meetings::settle_collective(std::span<Claim*> parts) {
  const Claim& first = *parts[0];
  if (first.communicator != 0 && parts.size() != uses_.at(key_of(first)).members.size()) return false;
  std::vector<Party> members;
  Index root = no_index;
  uint32_t in_doubt_among = 0;
  for (const Claim* claim : parts) {
    if (claim->part.kind != MeetingPart::Kind::collective || key_of(*claim) != key_of(first)) return false;
    if (claim->in_doubt_among != 0 && parts.size() > 1) {
      const uint32_t others = std::exchange(in_doubt_among, claim->in_doubt_among);
      if (!may_finish_alone(first.part.operation) || (others != 0 && others != in_doubt_among)) return false;
    }
    if (claim->root >= 0 && claim->root == claim->own) root = size_of(members);
    members.push_back(claim->party);
  }
  const Index communicator = communicator_of(first, std::move(members));
  for (Index place = 0; Claim * claim : parts) {
    claim->part.communicator = communicator;
    claim->part.peer = root;
    claim->part.is_root = place++ == root;
  }
  return true;
}

std::vector<MeetingPart> Meetings::parts_of(Rank rank) const {
  std::vector<MeetingPart> parts;
  const auto own = ranks_.find(rank);
  if (own == ranks_.end()) return parts;
  for (const Claim& claim : own->second.claims) {
    if (claim.part.meeting == 0) continue;
    const Index poster = claim.part.collective;
    if (poster != no_index) parts.emplace_back(claim.part).ends = claim.completer == poster;
    if (claim.completer == no_index || claim.completer == poster) continue;
    MeetingPart& completion = parts.emplace_back(claim.part);
    completion.collective = claim.completer;
    completion.begins = poster == no_index;
  }
  std::ranges::stable_sort(parts, {}, &MeetingPart::collective);
  return parts;
}

}  // namespace gpu_profile::exporting
