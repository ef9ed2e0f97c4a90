#include "core/model/step_grid.hpp"

#include <array>

#include "core/base/text.hpp"

namespace gpu_profile {

const char* evidence_name(StepEvidence evidence) {
  constexpr std::array names{"collectives", "kernels",   "graphs", "loader",
                             "tokens",      "optimizer", "range",  "glob"};
  return names.at(static_cast<size_t>(evidence));
}

std::string evidence_text(const StepStatistics& steps) {
  constexpr size_t longest_step_name = 60;
  const std::string quoted = "range \"" + abridged(steps.range, longest_step_name) + "\"";
  if (steps.is_framework_range) return "PyTorch's " + quoted;
  switch (steps.evidence) {
    case StepEvidence::collectives: return "the repeating sequence of collectives";
    case StepEvidence::kernels: return "the repeating sequence of kernels";
    case StepEvidence::graphs: return "the launches of CUDA graphs";
    case StepEvidence::tokens: return "the kernels that pick each token or result";
    case StepEvidence::optimizer: return "the optimizer's kernels";
    case StepEvidence::loader:
    case StepEvidence::range:
    case StepEvidence::glob: break;
  }
  return "the " + quoted;
}

Interval StepGrid::steps_of_cell(size_t index) const {
  const Interval whole = cell(index);
  const Interval* before = between.part_at(whole.start);
  return {before == nullptr ? whole.start : std::min(before->end, whole.end), whole.end};
}

}  // namespace gpu_profile
