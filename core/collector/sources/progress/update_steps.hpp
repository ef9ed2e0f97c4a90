// Steps from the calls of PyTorch's optimizers. As in the reports, several calls make one step if they follow
// each other at once, come from the hooks of one backward pass, or take turns.
#pragma once

#include "core/collector/sources/progress/step_track.hpp"

namespace gpu_profile {

class UpdateSteps {
 public:
  // The first step begins at `origin`.
  void add(const StepEvent& update, const StepMark& origin);
  // Ends a turn that no further call has joined.
  void conclude(Time now, bool is_last);

  [[nodiscard]] const StepTrack* track() const { return track_ && track_->steps() > 0 ? &*track_ : nullptr; }

 private:
  // The calls after one backward pass.
  struct Turn {
    StepMark end{};
    uint64_t name = 0;  // a hash of the last call's
    uint64_t work = 0;  // the launches of its backward pass and of its calls
    size_t calls = 0;
    bool has_ended = false;
  };

  bool begins_turn(const StepEvent& update, uint64_t by_others);
  void end_turn();
  void count(const Turn& turn);
  void look_for_rounds();
  [[nodiscard]] uint64_t token_of(const Turn& turn) const;

  std::optional<StepTrack> track_;
  std::optional<StepEvent> previous_;
  uint64_t launches_ = 0, launches_of_others_ = 0, usual_gap_ = 0;
  bool has_gaps_ = true;
  Turn turn_;
  size_t usual_calls_ = 0;
  std::vector<Turn> first_turns_;

  // Where optimizers take turns, a step ends with the turn that has this token.
  size_t turns_in_round_ = 1, turns_since_step_ = 0;
  bool names_differ_ = false;
  uint64_t closing_token_ = 0;
};

}  // namespace gpu_profile
