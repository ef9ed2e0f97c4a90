// Gathers problems so that each is said once, with all the ranks and hosts that have it.
#pragma once

#include <functional>

#include "core/model/summary.hpp"

namespace gpu_profile {

class ProblemList {
 public:
  // Joins it to one of the same kind and text, if there is one.
  void add(const Problem& problem);

  // One problem for all the ranks that `affected` picks, if it picks any.
  void add_for(const char* kind, const std::vector<RankSummary>& ranks,
               const std::function<bool(const RankSummary&)>& affected, const std::string& text);

  // With the ranks or hosts named at the start of each text.
  [[nodiscard]] std::vector<Problem> worded() const;

 private:
  std::vector<Problem> problems_;
};

}  // namespace gpu_profile
