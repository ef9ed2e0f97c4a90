// Which of many jobs lose the most GPU hours and why, and which nodes and GPUs they blame again and again.
#pragma once

#include "core/survey/search.hpp"

namespace gpu_profile {

struct CauseSum {
  DigestFinding what;
  size_t profiles = 0;
  double gpu_hours = 0, estimated_gpu_hours = 0;  // the second is a part of the first
};

// A node or a GPU that several jobs blame.
struct Suspect {
  std::string host, gpu;
  size_t jobs = 0, users = 0;
  size_t jobs_there = 0;  // whether or not they blame it
  std::map<std::string, size_t> jobs_by_kind{};
};

struct SiteSurvey {
  std::vector<Surveyed> profiles;  // the one that loses most comes first, as in each of these lists
  std::vector<Skipped> skipped;
  double gpu_hours = 0, lost_gpu_hours = 0;
  std::vector<CauseSum> causes{};
  std::vector<Suspect> nodes{}, gpus{};
};

// What that time of each of the job's GPUs comes to.
double gpu_hours(const Digest& digest, Time each);

SiteSurvey survey_of(SearchResult found);

// `now` is on the wall clock.
std::string survey_text(const SiteSurvey& survey, Time now);
std::string survey_json(const SiteSurvey& survey, Time now);

}  // namespace gpu_profile
