// Steps from calls that come in the same order again and again.
#pragma once

#include <map>
#include <span>

#include "core/collector/sources/progress/step_track.hpp"

namespace gpu_profile {

// The last `length` tokens repeat with this period.
struct RepeatingEnd {
  size_t period = 0, length = 0;
};
// The longest with that many repeats, and its shortest period. Its length is 0 if there is none.
RepeatingEnd repeating_end(std::span<const uint64_t> tokens, size_t least_repeats);

class Rhythm {
 public:
  static constexpr size_t least_repeats = 8, longest_period = 4096;

  explicit Rhythm(StepSign sign) : sign_(sign) {}

  void add(const StepEvent& call, const Arrival& arrival = {});

  // Looks for a period that has held for `patience`, unless it has one. The first step begins at `origin`.
  void search(Time now, Time patience, const StepMark& origin);
  // The next search begins afresh, with the calls after its last step.
  void give_up();

  [[nodiscard]] const StepTrack* track() const { return track_ ? &*track_ : nullptr; }
  [[nodiscard]] uint64_t calls_since_step() const { return calls_since_step_; }
  // How often the latest calls had repeated at the last search.
  [[nodiscard]] uint64_t repeats() const { return repeats_; }

  // The first and the last of the calls that it still has from after `start` until `end`.
  [[nodiscard]] std::pair<Arrival, Arrival> arrivals_between(Ticks start, Ticks end) const;

 private:
  struct Beat {
    StepMark mark;
    uint64_t name, object, bytes;
    Arrival arrival;
    bool is_replayed;
  };
  // What tells calls apart.
  struct View {
    bool skips_small = false, has_sizes = true;

    // 0 for a call that is passed over.
    [[nodiscard]] uint64_t token_of(const Beat& beat) const;
  };
  enum class Finding : uint8_t { nothing, too_short, found };

  Finding try_view(View view, Time patience, const StepMark& origin);
  void follow(const Beat& beat);

  const StepSign sign_;
  std::deque<Beat> beats_;
  std::map<uint64_t, std::string> names_;
  bool has_news_ = false;
  Time next_search_{0};
  size_t searched_beats_ = 0;
  uint64_t repeats_ = 0;

  View view_;
  std::vector<uint64_t> pattern_;
  size_t matched_ = 0;
  uint64_t calls_since_step_ = 0;
  std::optional<StepTrack> track_;
};

}  // namespace gpu_profile
