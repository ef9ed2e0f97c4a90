#include "core/survey/survey.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

constexpr size_t least_jobs_of_suspect = 2;

// A number for the job of each profile. A job's steps share one, but a step that occurs again is another run
// of it, or a job of another cluster.
std::vector<size_t> job_numbers(const std::vector<Surveyed>& profiles) {
  std::map<std::tuple<uid_t, std::string, std::string>, size_t> runs;
  std::map<std::tuple<uid_t, std::string, size_t>, size_t> jobs;
  std::vector<size_t> numbers;
  for (const Surveyed& one : profiles) {
    const size_t run = runs[{one.owner, one.digest.job, one.digest.step}]++;
    numbers.push_back(jobs.emplace(std::tuple(one.owner, one.digest.job, run), jobs.size()).first->second);
  }
  return numbers;
}

struct Accusers {
  std::set<size_t> jobs, jobs_there;
  std::set<uid_t> users;
  std::map<std::string, std::set<size_t>> jobs_by_kind;
};

void add_suspects(SiteSurvey& survey) {
  const std::vector<size_t> jobs = job_numbers(survey.profiles);
  // By host and then by GPU, where the node itself has an empty name.
  std::map<std::string, std::map<std::string, Accusers>> places;
  for (size_t index = 0; index < jobs.size(); ++index) {
    for (const auto& [host, gpu, kind] : survey.profiles[index].digest.blamed) {
      for (Accusers* accusers : {&places[host][""], &places[host][gpu]}) {
        accusers->jobs.insert(jobs[index]);
        accusers->jobs_there.insert(jobs[index]);
        accusers->users.insert(survey.profiles[index].owner);
        accusers->jobs_by_kind[kind].insert(jobs[index]);
      }
    }
  }
  for (auto& [host, gpus] : places)
    std::erase_if(gpus, [](const auto& place) { return place.second.jobs.size() < least_jobs_of_suspect; });
  for (size_t index = 0; index < jobs.size(); ++index) {
    for (const auto& [host, used] : survey.profiles[index].digest.nodes) {
      const auto node = places.find(host);
      if (node == places.end()) continue;
      for (auto& [gpu, accusers] : node->second) {
        if (gpu.empty() || used.empty() || used.contains(gpu)) accusers.jobs_there.insert(jobs[index]);
      }
    }
  }
  for (const auto& [host, gpus] : places) {
    for (const auto& [gpu, accusers] : gpus) {
      Suspect suspect{host, gpu, accusers.jobs.size(), accusers.users.size(), accusers.jobs_there.size()};
      for (const auto& [kind, of_kind] : accusers.jobs_by_kind) suspect.jobs_by_kind[kind] = of_kind.size();
      (gpu.empty() ? survey.nodes : survey.gpus).push_back(std::move(suspect));
    }
  }
  // One user's jobs may all have the same fault, so more users count for more than more jobs.
  for (std::vector<Suspect>* suspects : {&survey.nodes, &survey.gpus}) {
    std::stable_sort(suspects->begin(), suspects->end(), [](const Suspect& one, const Suspect& other) {
      return std::tie(one.users, one.jobs, other.jobs_there) >
             std::tie(other.users, other.jobs, one.jobs_there);
    });
  }
}

void add_causes(SiteSurvey& survey) {
  std::map<std::array<std::string, 3>, CauseSum> sums;
  for (const Surveyed& one : survey.profiles) {
    for (const DigestFinding& finding : one.digest.findings) {
      if (!one.digest.lost() || finding.lost <= Time(0)) continue;
      CauseSum& sum = sums[{finding.kind, finding.cause, finding.reason}];
      const double hours = gpu_hours(one.digest, finding.lost.value_or(Time(0)));
      sum.what = finding;
      ++sum.profiles;
      sum.gpu_hours += hours;
      sum.estimated_gpu_hours += finding.is_estimate ? hours : 0;
    }
  }
  for (auto& [names, sum] : sums) survey.causes.push_back(std::move(sum));
  std::stable_sort(
      survey.causes.begin(), survey.causes.end(),
      [](const CauseSum& one, const CauseSum& other) { return one.gpu_hours > other.gpu_hours; });
}

}  // namespace

double gpu_hours(const Digest& digest, Time each) {
  return ratio(each, 1h) * static_cast<double>(digest.gpus);
}

SiteSurvey survey_of(SearchResult found) {
  SiteSurvey survey{std::move(found.read), std::move(found.skipped)};
  const auto weight = [](const Surveyed& one) {
    const std::optional<Time> lost = one.digest.lost();
    return std::pair(lost ? gpu_hours(one.digest, *lost) : -1, gpu_hours(one.digest, one.digest.length));
  };
  std::stable_sort(survey.profiles.begin(), survey.profiles.end(),
                   [&](const Surveyed& one, const Surveyed& other) { return weight(one) > weight(other); });
  for (const Surveyed& one : survey.profiles) {
    survey.gpu_hours += gpu_hours(one.digest, one.digest.length);
    survey.lost_gpu_hours += gpu_hours(one.digest, one.digest.lost().value_or(Time(0)));
  }
  add_causes(survey);
  add_suspects(survey);
  return survey;
}

}  // namespace gpu_profile
