// Says what each of a rank's events is, and stores equal labels and equal frames once.
#pragma once

#include "core/model/samples.hpp"
#include "core/report/timeline/excerpt.hpp"

namespace gpu_profile {

// Each function returns a place in Excerpt::labels.
class Labeller {
 public:
  // Once the labels and frames have `most_bytes`, further ones are all "(others)".
  Labeller(const RankView& rank, size_t most_bytes, Excerpt& excerpt);

  Index of_work(const GpuWork& work);
  Index of_collective(const Collective& collective);
  Index of_slice(const Slice& slice);
  Index of_stack(Index stack);
  Index of_state(const HostSample& sample);

 private:
  enum class Source : uint8_t { work, collective, slice, stack, state };
  using Key = std::tuple<Source, uint64_t, uint64_t, uint64_t, uint64_t>;

  Index label_for(const Key& key, const auto& make);
  [[nodiscard]] EventLabel described(const GpuWork& work) const;
  // Returns the frames.
  Stack add_stack(Index stack, EventLabel& label);

  const RankView& rank_;
  const Timeline& timeline_ = rank_.timeline;
  Excerpt& excerpt_;
  size_t bytes_ = 0, most_bytes_;
  std::map<Key, Index> known_;
  std::map<Index, Index> frames_;  // by node of Timeline::stacks
};

// What of a sample its lane of states shows.
std::tuple<recording::ThreadState, Index, bool> shown_state(const HostSample& sample);

}  // namespace gpu_profile
