// Steps from a range that repeats and holds GPU work.
#pragma once

#include <functional>
#include <unordered_map>

#include "core/collector/sources/progress/step_track.hpp"

namespace gpu_profile {

class RangeSteps {
 public:
  // `is_main` says whether the range is of the process's main thread.
  void add(const StepEvent& range, bool is_main);

  // A range whose name does not say that it is a step has to have repeated for `patience`. One that
  // `has_stopped` gives way to others.
  void choose(Time patience, const std::function<bool(const StepTrack&)>& has_stopped);

  [[nodiscard]] const StepTrack* track() const { return chosen_ != nullptr ? &chosen_->track : nullptr; }
  // The same, but only if the program calls it a step.
  [[nodiscard]] const StepTrack* named_track() const;
  // These two are of the chosen range.
  [[nodiscard]] uint64_t stem() const { return chosen_->stem; }
  [[nodiscard]] uint8_t depth() const { return chosen_->depth; }

  // Those of all ranges that might be steps.
  [[nodiscard]] std::vector<const StepTrack*> candidates() const;

 private:
  // How likely a range is to be the step. A later one is more so.
  enum class Grade : uint8_t { none, layer, part, whole, named };

  struct Candidate {
    StepTrack track;
    uint64_t stem;
    Grade by_name;
    uint8_t depth;  // the deepest that it has had
    uint32_t thread = 0;
    bool drives = false;
    uint64_t launches = 0;  // in its calls

    // Of the launches from its first call to its last.
    [[nodiscard]] double share() const;
    [[nodiscard]] Grade grade() const;
  };

  static Grade grade_of_name(std::string_view name);
  [[nodiscard]] bool replaces_chosen(const Candidate& other) const;
  void make_room();

  std::unordered_map<uint64_t, Candidate> candidates_;
  const Candidate* chosen_ = nullptr;
  Grade chosen_grade_ = Grade::none;
};

}  // namespace gpu_profile
