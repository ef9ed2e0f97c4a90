#include "core/survey/survey.hpp"

#include "core/base/statistics.hpp"

namespace gpu_profile {
namespace {

constexpr size_t least_jobs_of_suspect = 2;
constexpr std::string_view script_step = "batch";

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

// By owner, job, host and GPU. The GPUs of a digest that lists none are under an empty name.
using GpuOfJob = std::tuple<uid_t, std::string, std::string, std::string>;

std::vector<GpuOfJob> gpus_of_job(const Surveyed& one) {
  std::vector<GpuOfJob> all;
  for (const auto& [host, gpus] : one.digest.nodes) {
    if (gpus.empty()) all.emplace_back(one.owner, one.digest.job, host, "");
    for (const std::string& gpu : gpus) all.emplace_back(one.owner, one.digest.job, host, gpu);
  }
  return all;
}

Interval wall_span(const Digest& digest) {
  return {digest.origin_wall, digest.origin_wall + digest.length};
}

// When the steps of the jobs that also have a profile of their script had each GPU.
std::map<GpuOfJob, IntervalSet> times_of_steps(const std::vector<Surveyed>& profiles) {
  std::set<std::string> scripts;
  for (const Surveyed& one : profiles) {
    if (one.digest.step == script_step) scripts.insert(one.digest.job);
  }
  std::map<GpuOfJob, std::vector<Interval>> spans;
  for (const Surveyed& one : profiles) {
    if (one.digest.step == script_step || !scripts.contains(one.digest.job)) continue;
    for (const GpuOfJob& gpu : gpus_of_job(one)) spans[gpu].push_back(wall_span(one.digest));
  }
  std::map<GpuOfJob, IntervalSet> times;
  for (auto& [gpu, own] : spans) times.emplace(gpu, std::move(own));
  return times;
}

// A script that opens a GPU, if only to check it, lasts as long as the steps that it then runs on that GPU.
void count_steps_once(std::vector<Surveyed>& profiles) {
  const std::map<GpuOfJob, IntervalSet> times = times_of_steps(profiles);
  for (Surveyed& one : profiles) {
    Digest& script = one.digest;
    if (script.step != script_step) continue;
    const auto time_in_steps = [&](const GpuOfJob& gpu) {
      const auto found = times.find(gpu);
      return found == times.end() ? Time(0) : found->second.length_within(wall_span(script));
    };
    const std::vector<GpuOfJob> gpus = gpus_of_job(one);
    Time shared{0};
    for (const auto& [owner, job, host, gpu] : gpus) {
      shared += std::max(time_in_steps({owner, job, host, gpu}), time_in_steps({owner, job, host, ""})) /
                std::ssize(gpus);
    }
    script.length = std::max(script.length - shared, script.lost().value_or(Time(0)));
    script.traced = std::min(script.traced, script.length);
  }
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
  count_steps_once(survey.profiles);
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
