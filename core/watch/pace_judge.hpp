// Tells when a process's steps have become slower and stay so, and when that is over.
#pragma once

#include <array>
#include <deque>
#include <utility>

#include "core/model/watch.hpp"
#include "core/watch/thinned.hpp"

namespace gpu_profile {

struct TimedStep {
  uint64_t number = 0;
  Time end{0};
  Pace pace{};
};

// The mean of the steps, without the few longest, which an evaluation or a checkpoint may have made so.
Pace pace_without_stalls(std::vector<Pace> steps);

struct SlowSpell {
  uint64_t step = 0;
  Time since{0};
  Pace before{}, after{};

  void serialize(auto& archive) { archive(step, since, before, after); }
};

class PaceJudge {
 public:
  void add(const TimedStep& step);

  // Those that have not ended. Each after the first has slowed the steps further.
  [[nodiscard]] const std::vector<SlowSpell>& spells() const { return spells_; }
  // The usual step before any spell, during each, and then the latest, as far as they are known.
  [[nodiscard]] std::vector<Time> levels() const;
  [[nodiscard]] std::optional<Pace> usual() const;

 private:
  // The latest steps are judged as three blocks in a row. Longer blocks show a slowdown in noisier steps.
  static constexpr std::array<size_t, 3> block_lengths{8, 64, 512};

  // What blocks of one length have usually been like.
  struct Norm {
    struct Block {
      Pace pace;
      Time scatter;  // of its steps
    };
    Thinned<Block, 128> blocks;
    Pace pace;
    Time margin = never;  // a block that is longer by more than this is slow
    size_t faster_in_row = 0;

    void add(const Block& block, size_t length);
  };
  struct Level {
    std::array<Norm, block_lengths.size()> norms;
    std::array<std::optional<TimedStep>, block_lengths.size()> slow_from;
    uint64_t steps = 0;
    size_t seen_by = 0;  // the block length that showed the spell which began this level
  };

  [[nodiscard]] std::vector<Pace> block_back(size_t length, size_t blocks_back) const;
  [[nodiscard]] std::array<Time, 3> sorted_blocks(size_t length) const;
  bool ends_spell();
  bool begins_spell(size_t scale);
  [[nodiscard]] const TimedStep& first_slow_step(size_t length, Time before, Time after) const;

  std::deque<TimedStep> steps_;
  std::vector<Level> levels_{1};
  std::vector<SlowSpell> spells_;
  Time longest_passed_spell_{0};
};

}  // namespace gpu_profile
