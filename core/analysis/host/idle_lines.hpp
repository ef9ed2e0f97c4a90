// The lines of all of a rank's waiting for its host: for its table, and for the findings that compare ranks
// or steps.
#pragma once

#include "core/analysis/host/lines/catalogue.hpp"
#include "core/model/program.hpp"

namespace gpu_profile {

// What the root gets.
struct IdleLines {
  bool has_samples = false;
  bool lacks_user_code = false;      // it has stacks, and no file of them is one that the user has named
  Lines compared;                    // in the compared steps that do not stall
  std::map<size_t, Lines> by_stall;  // by step, for the longest stalls: what they have beyond another step
  Lines grown;                       // what the last fifth of the compared steps has beyond the first

  void serialize(auto& archive) { archive(has_samples, lacks_user_code, compared, by_stall, grown); }
};

struct HostRow {
  Time total{0};      // in the steady steps
  Time otherwise{0};  // in the rest of the window
  uint64_t samples = 0;

  HostRow& operator+=(const HostRow& added) {
    return *this = {total + added.total, otherwise + added.otherwise, samples + added.samples};
  }
  void serialize(auto& archive) { archive(total, otherwise, samples); }
};

// By line and reason.
using HostRows = SumsBy<std::pair<Frame, std::string>, HostRow>;

class IdleLineFinder {
 public:
  explicit IdleLineFinder(const Program& program);

  void add(Interval gap, const std::vector<Charge>& charges);

  [[nodiscard]] IdleLines lines(const LineCatalogue& catalogue) const;
  [[nodiscard]] HostRows rows(const LineCatalogue& catalogue, const Timeline& last_piece) const;
  // The rows' `total` by entry of the catalogue, as far as it has samples.
  [[nodiscard]] std::map<Index, LineTime> in_steady_steps() const;

 private:
  // The idle time within some stretches, and its samples. A short gap seldom has one, so the two kinds of gap
  // are divided apart, and the chance that is in the short ones stays there.
  struct Within {
    IntervalSet time;
    std::array<Time, 2> totals{};
    std::array<LinePool, 2> pools{};

    void add(Interval gap, const std::vector<Charge>& charges);
    [[nodiscard]] Lines lines(const LineCatalogue& catalogue, size_t most) const;
  };

  const Program& program_;
  Within steady_, otherwise_, compared_, early_, late_;
  std::vector<std::pair<size_t, Within>> stalls_;  // with their steps, in order
};

}  // namespace gpu_profile
