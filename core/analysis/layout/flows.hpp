// Sums a rank's collectives into flows, and says what each is for.
#pragma once

#include "core/analysis/gpu_time/partition.hpp"
#include "core/analysis/layout/program_order.hpp"
#include "core/analysis/layout/traffic.hpp"

namespace gpu_profile {

// Each collective's part of the account of the steady steps.
class CollectiveAccount {
 public:
  CollectiveAccount(const Collectives& collectives, const StepGrid& grid);

  // Of each piece in turn.
  void add(const Partition& partition);
  [[nodiscard]] const CommunicationTime& of(Index collective) const { return entries_[collective].time; }

 private:
  struct Entry {
    Interval span, transferring;  // less what an earlier collective has
    CommunicationTime time;
  };

  const Collectives& collectives_;
  const StepGrid& grid_;
  std::vector<Entry> entries_;
};

// None for a kernel that no recorded call launched, and for MPI.
std::span<const NcclCall> nccl_calls_in(const Collective& collective, const Timeline& timeline);

// By collective.
std::vector<Operation> operations_of(const RankInput& rank);

// The costliest.
std::vector<Flow> flows_of(const RankInput& rank, const ProgramOrder& order,
                           const std::vector<Operation>& operations, const CollectiveAccount& account);

}  // namespace gpu_profile
