#include "tests/jobs/trials.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <numeric>
#include <random>

#include "core/base/statistics.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"

namespace jobs {
namespace {

using namespace gpu_profile;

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

std::vector<Finding> stragglers_in(const Job& job, const std::string& folder) {
  std::vector<Finding> findings = analysed(job, folder).findings;
  std::erase_if(findings, [](const Finding& finding) {
    return finding.kind != "straggler" && !finding.kind.starts_with("uneven-");
  });
  return findings;
}

// Those that have the fault, or nothing if it goes from one to another.
std::vector<Rank> culprits_of(const Job& job) {
  std::vector<Rank> ranks;
  if (job.cause == "batches" || job.slow_rank < 0) return ranks;
  for (int rank = 0; rank < job.ranks(); ++rank) {
    const bool in_replica = job.replica_of(rank) == job.replica_of(job.slow_rank);
    const bool in_stage = job.stage_of(rank) == job.stage_of(job.slow_rank);
    if (job.cause == "imbalance" ? in_replica
        : job.cause == "stage"   ? in_stage
        : job.cause == "experts" ? in_replica && in_stage
                                 : rank == job.slow_rank)
      ranks.push_back(Rank{rank});
  }
  return ranks;
}

bool is_right(const Job& job, const Finding& found) {
  const std::vector<Rank> culprits = culprits_of(job);
  const bool is_uneven = job.cause == "batches" || job.cause == "experts" || job.cause == "stage";
  const std::string kind = job.cause == "stage" ? culprits.size() > 1 ? "uneven-stages" : "straggler"
                           : is_uneven          ? "uneven-" + job.cause
                                                : "straggler";
  return found.kind == kind && found.cause == (is_uneven ? "imbalance" : job.cause) &&
         (culprits.empty() || found.ranks == culprits) &&
         (job.cause != "host" || !job.nvtx || (!found.range.empty() && found.range.back() == "load_batch"));
}

// What the average rank of a stage waits for the heaviest, or the delay where one rank or stage is late.
Time true_cost(const Job& job) {
  if (job.cause == "experts") return job.delay * (job.data - 1) / job.data;
  if (job.cause != "batches") return job.delay;
  const auto programs = run_job(job);
  std::vector<std::vector<Time>> by_step(static_cast<size_t>(job.steps));
  for (int replica = 0; replica < job.data; ++replica) {
    size_t step = 0;
    Time computed{0};
    for (const Action& action : programs[static_cast<size_t>(replica) * static_cast<size_t>(job.tensor)]) {
      if (action.kind == Action::kernel) computed += action.duration;
      if (action.name == "adam_step") by_step[step++].push_back(computed);
      if (action.kind == Action::synchronise || action.kind == Action::copy) computed = 0s;
    }
  }
  Time sum{0};
  for (const std::vector<Time>& step : by_step)
    sum += quantile(step, 1) - std::accumulate(step.begin(), step.end(), Time(0)) / job.data;
  return sum / job.steps;
}

}  // namespace

Summary analysed(const Job& job, const std::string& folder) {
  write_recordings(job, folder);
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  Summary summary = analyser.analyse(analyser.latest_window()).value();
  std::filesystem::remove_all(folder);
  return summary;
}

Job seeded_job(int seed) {
  std::mt19937 random(static_cast<unsigned>(seed));
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  Job job;
  job.seed = static_cast<uint64_t>(seed);
  const std::string cause = causes[static_cast<size_t>(seed) % causes.size()];
  const bool needs_replicas = cause == "imbalance" || cause == "batches" || cause == "experts";
  const int doublings = 1 + below(8);
  const int stage_doublings =
      below(2) == 0 && cause != "stage"
          ? 0
          : std::min(1 + below(2), doublings - (cause == "network" || needs_replicas ? 1 : 0));
  const int tensor_doublings =
      below(2) == 0 ? 0 : std::min(1 + below(3), doublings - stage_doublings - (needs_replicas ? 1 : 0));
  job.stages = 1 << stage_doublings;
  job.tensor = 1 << tensor_doublings;
  job.data = 1 << (doublings - stage_doublings - tensor_doublings);
  job.layers = job.stages == 1 ? 3 : 1;
  job.nvtx = below(3) != 0;
  job.experts = cause == "experts";
  const Time step = clean_step(job);
  if (below(3) == 0) job.window_start = 300ms + scaled(step, 2.4);
  job.cause = cause;
  // A later stage waits for its first micro-batch anyway, so a pause at its step's start costs nothing.
  job.slow_rank = below(cause == "host" || cause == "copies" ? job.data * job.tensor : job.ranks());
  job.delay = scaled(step, std::array{0.05, 0.05, 0.1, 0.2, 0.5}[static_cast<size_t>(below(5))]);
  // The average rank waits for only a part of these, and stages are never quite even.
  if (cause == "stage" || cause == "batches" || cause == "experts") job.delay = job.delay / 2 + step / 5;
  if (job.window_start == 0s) job.start_up = 2s;
  if (below(3) == 0) job.evaluate_every = 15;
  if (below(3) == 0) job.stall_every = 12;
  job.stall = 5 * step;
  job.batch_spread = below(3) == 0 ? 0.1 : 0;
  // In the whole job, one step in five has a hiccup.
  job.long_tail = 0.2 / job.ranks();
  job.sizes = below(3) == 0 ? Sizes::fixed : Sizes::follow_work;
  job.gauges = below(2) == 0;
  if (cause == "experts" && below(2) == 0) job.slow_rank = -1;
  return job;
}

std::string run_trials(int count, int first_seed, const std::string& scratch_folder) {
  std::map<std::string, Score> scores;
  std::string text;
  for (int seed = first_seed; seed < first_seed + count; ++seed) {
    const Job job = seeded_job(seed);
    const std::vector<Finding> found = stragglers_in(job, scratch_folder + "/job");
    const bool clean = job.cause.empty();
    const bool right = clean ? found.empty() : found.size() == 1 && is_right(job, found[0]);
    const double error =
        clean || !right ? 0 : std::abs(ratio(found[0].cost_per_step.value_or(0s), true_cost(job)) - 1);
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
