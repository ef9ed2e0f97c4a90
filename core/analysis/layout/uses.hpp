// What all ranks together do in each communicator, and what that is for.
#pragma once

#include "core/analysis/layout/traffic.hpp"
#include "core/model/summary.hpp"

namespace gpu_profile {

// One communicator can serve for all three, as the world's does in a small job.
enum class Purpose : uint8_t { sends, exchanges, collectives };

// As in Layout::roles. The communicator is 0 for the kernels that name none.
using UseKey = std::pair<uint64_t, uint8_t>;

inline UseKey use_key(uint64_t communicator, Purpose purpose) {
  return {communicator, static_cast<uint8_t>(purpose)};
}
UseKey use_key(const Flow& flow);

struct CommunicatorUse {
  std::vector<Rank> ranks;
  int size = 0;
  GroupRole role = GroupRole::unknown;
  std::map<GroupRole, uint64_t> votes;  // of its flows: in bytes, or calls where those are not known
  uint64_t most_calls = 0;
  bool is_slight = true, is_named = false, gathers_or_scatters = false;

  [[nodiscard]] bool is_whole() const { return std::ssize(ranks) >= size; }
};

using CommunicatorUses = std::map<UseKey, CommunicatorUse>;

// Where the ranks stand in the pipelines.
class PipelinePlaces {
 public:
  struct Place {
    size_t pipeline = 0, stage = 0;
  };

  explicit PipelinePlaces(const std::vector<LayoutGroup>& pipelines);

  // Null for a rank that is in none.
  [[nodiscard]] const Place* find(Rank rank) const;
  // Whether two of them are in the same pipeline.
  [[nodiscard]] bool crosses_stages(const std::vector<Rank>& ranks) const;
  [[nodiscard]] bool is_one_pipeline(const std::vector<Rank>& ranks) const;

 private:
  std::map<Rank, Place> places_;
};

// `pipelines` is the layout with only those, and their sends among its roles.
CommunicatorUses find_uses(const RankGroup& ranks, size_t steps, const Layout& pipelines,
                           const PipelinePlaces& places);

}  // namespace gpu_profile
