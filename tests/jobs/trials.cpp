#include "tests/jobs/trials.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <random>

#include "core/base/statistics.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "tests/jobs/model.hpp"

namespace jobs {
namespace {

using namespace gpu_profile;

constexpr std::array causes{"host", "gpu", "imbalance", "copies", "network", ""};

struct Score {
  int jobs = 0, right = 0, cost_close = 0;
  std::vector<double> errors;
};

Time clean_step(Job job) {
  job.steps = 3;
  job.noise = 0;
  job.data = std::min(job.data, 2);
  job.tensor = std::min(job.tensor, 2);
  std::vector<Time> ends;
  const auto programs = run_job(job);
  for (const Action& action : programs[0]) {
    if (action.kind == Action::synchronise) ends.push_back(action.end);
  }
  return ends[2] - ends[1];
}

Job seeded_job(int seed) {
  std::mt19937 random(static_cast<unsigned>(seed));
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  Job job;
  job.seed = static_cast<uint64_t>(seed);
  const std::string cause = causes[static_cast<size_t>(seed) % causes.size()];
  const int doublings = 1 + below(8);
  const int stage_doublings =
      below(2) == 0 ? 0 : std::min(1 + below(2), doublings - (cause == "network" ? 1 : 0));
  const int tensor_doublings = below(2) == 0 ? 0 : std::min(1 + below(3), doublings - stage_doublings);
  job.stages = 1 << stage_doublings;
  job.tensor = 1 << tensor_doublings;
  job.data = 1 << (doublings - stage_doublings - tensor_doublings);
  job.layers = job.stages == 1 ? 3 : 1;
  job.nvtx = below(3) != 0;
  const Time step = clean_step(job);
  if (below(3) == 0) job.window_start = 300ms + scaled(step, 2.4);
  job.cause = cause;
  // A later stage waits for its first micro-batch anyway, so a pause at its step's start costs nothing.
  job.slow_rank = below(cause == "host" || cause == "copies" ? job.data * job.tensor : job.ranks());
  job.delay = scaled(step, std::array{0.05, 0.05, 0.1, 0.2, 0.5}[static_cast<size_t>(below(5))]);
  if (job.window_start == 0s) job.start_up = 2s;
  if (below(3) == 0) job.evaluate_every = 15;
  if (below(3) == 0) job.stall_every = 12;
  job.stall = 5 * step;
  job.batch_spread = below(3) == 0 ? 0.1 : 0;
  // In the whole job, one step in five has a hiccup.
  job.long_tail = 0.2 / job.ranks();
  return job;
}

std::vector<Finding> stragglers_in(const Job& job, const std::string& folder) {
  write_recordings(job, folder);
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  std::vector<Finding> findings = analyser.analyse(analyser.latest_window()).value().findings;
  std::filesystem::remove_all(folder);
  std::erase_if(findings, [](const Finding& finding) { return finding.kind != "straggler"; });
  return findings;
}

}  // namespace

std::string run_trials(int count, int first_seed, const std::string& scratch_folder) {
  std::map<std::string, Score> scores;
  std::string text;
  for (int seed = first_seed; seed < first_seed + count; ++seed) {
    const Job job = seeded_job(seed);
    const std::vector<Finding> found = stragglers_in(job, scratch_folder + "/job");
    const bool clean = job.cause.empty();
    const bool right = clean ? found.empty()
                             : found.size() == 1 && found[0].ranks == std::vector{Rank{job.slow_rank}} &&
                                   found[0].cause == job.cause &&
                                   (job.cause != "host" || !job.nvtx ||
                                    (!found[0].range.empty() && found[0].range.back() == "load_batch"));
    const double error =
        clean || !right ? 0 : std::abs(ratio(found[0].cost_per_step.value_or(0s), job.delay) - 1);
    Score& score = scores[job.cause];
    ++score.jobs;
    score.right += right ? 1 : 0;
    score.cost_close += right && error <= 0.1 ? 1 : 0;
    if (right) score.errors.push_back(error);
    if (right && error <= 0.1) continue;
    text += fmt::format(
        "seed {}: data {} tensor {} stages {}, rank {} {} {} us: {}\n", seed, job.data, job.tensor,
        job.stages, job.slow_rank, job.cause, job.delay / 1us,
        found.empty() ? "nothing" : found[0].text + (found.size() > 1 ? " AND " + found[1].text : ""));
  }
  text +=
      "| planted | jobs | right | cost within 10% | median error | largest error "
      "|\n|---|---|---|---|---|---|\n";
  for (const std::string cause : causes) {
    const Score& score = scores[cause];
    text += cause.empty()
                ? fmt::format("| nothing | {} | {} | | | |\n", score.jobs, score.right)
                : fmt::format("| `{}` | {} | {} | {} | {:.1f}% | {:.1f}% |\n", cause, score.jobs, score.right,
                              score.cost_close, 100 * median(score.errors), 100 * quantile(score.errors, 1));
  }
  return text;
}

}  // namespace jobs
