// Brings together the parts that the exported ranks have in each message and collective. One that lacks a
// part, because a window or the choice of ranks and times cuts through it, is left out: a reader that pairs
// them by their order would pair all later ones wrongly.
#pragma once

#include "core/export/claims.hpp"

namespace gpu_profile::exporting {

class Meetings {
 public:
  // `clock_error` is that between two ranks, if it was measured.
  Meetings(std::map<Rank, RankClaims> ranks, std::optional<Time> clock_error);

  // By MeetingPart::collective. They last as long as this object.
  [[nodiscard]] std::vector<MeetingPart> parts_of(Rank rank) const;
  [[nodiscard]] const std::vector<ExportedCommunicator>& communicators() const { return communicators_; }
  [[nodiscard]] size_t parts_left_out() const { return parts_left_out_; }

 private:
  using CommunicatorKey = std::tuple<uint64_t, bool, uint64_t>;  // the world, whether it is MPI's, and its id
  struct Uses {
    std::set<std::pair<Rank, int>> members;      // with their GPUs
    std::set<std::pair<int, Party>> messengers;  // with their ranks in it
    std::map<Party, Index> places;               // of those, in that order
    Index of_messages = no_index;
  };

  void match_mpi(Time clock_error);
  [[nodiscard]] CommunicatorKey key_of(const Claim& claim) const;
  Index communicator_of(const Claim& claim, std::vector<Party> members);
  Uses& uses_for_messages(const Claim& claim);
  bool settle_message(std::span<Claim*> parts);
  bool settle_collective(std::span<Claim*> parts);

  std::map<Rank, RankClaims> ranks_;
  std::map<CommunicatorKey, Uses> uses_;
  std::map<std::pair<CommunicatorKey, std::vector<Party>>, Index> known_communicators_;
  std::map<std::tuple<Index, Rank, Rank>, std::map<uint64_t, uint32_t>> tags_;  // and then by channel
  std::vector<ExportedCommunicator> communicators_;
  size_t parts_left_out_ = 0;
};

}  // namespace gpu_profile::exporting
