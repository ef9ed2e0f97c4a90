// The difference between two profiles, as text and as JSON.
#pragma once

#include "core/analysis/difference/difference.hpp"

namespace gpu_profile {

struct NamedSummary {
  std::string folder;
  Summary summary;
  bool has_several_windows = false;
};

// What --by and --fail-above ask.
struct StepLimit {
  std::string measure = "median";
  std::optional<double> percent{};

  [[nodiscard]] bool is_exceeded_by(const Change& step) const { return percent && step.percent() > *percent; }
};

struct ProfileComparison {
  const NamedSummary& before;
  const NamedSummary& after;
  StepLimit limit{};
  Difference difference = difference_between(before.summary, after.summary);

  [[nodiscard]] bool fails() const;
};

// The parts of the text that the page has too. The first is whole lines that say which is faster.
std::string answer_text(const ProfileComparison& comparison);
std::vector<std::string> cautions_about(const ProfileComparison& comparison);
// Its folder, ranks and steps.
std::string side_text(const NamedSummary& side);
Findings findings_only_in(const Summary& side, const Summary& other);

std::string diff_text(const ProfileComparison& comparison);
std::string diff_json(const ProfileComparison& comparison);

// A sentence for each measure of the step that is above the limit, or only for the one that fails it.
std::vector<std::string> limit_sentences(const ProfileComparison& comparison);

}  // namespace gpu_profile
