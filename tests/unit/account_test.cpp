// The one account of time, on modelled jobs: its sums, and the findings about steps that differ.
#include <filesystem>
#include <random>

#include "core/analysis/ranges/durations.hpp"
#include "core/model/programs.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "core/report/json.hpp"
#include "tests/jobs/model.hpp"
#include "tests/unit/scripted_job.hpp"

using namespace gpu_profile;
using unit::summary_of_model;

namespace {

// Any mixture of what the model can do.
jobs::Job any_job(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  const auto sometimes = [&](auto value) { return below(3) == 0 ? value : decltype(value){}; };
  jobs::Job job{.data = 1 + below(3),
                .tensor = 1 + below(2),
                .stages = 1 + below(2),
                .steps = 1 + below(45),
                .layers = 1 + below(2),
                .noise = 0.05 * below(4),
                .nvtx = below(2) == 0,
                .measured_clocks = below(4) != 0,
                .window_start = sometimes(310ms),
                .seed = seed,
                .cause = ""};
  job.start_up = job.window_start == 0s ? sometimes(1000ms) : 0ms;
  job.accumulation = 1 + sometimes(2);
  job.evaluate_every = sometimes(2 + below(12));
  job.stall_every = sometimes(2 + below(12));
  job.stall = below(400) * 1ms;
  job.drift = sometimes(below(60) * 1ms);
  job.batch_spread = sometimes(0.4);
  job.uneven = sometimes(0.3);
  job.long_tail = sometimes(0.5);
  job.cause =
      std::array{"", "host", "gpu", "imbalance", "copies", "network"}.at(static_cast<size_t>(below(6)));
  job.slow_rank = below(job.ranks() + 1) - 1;
  job.all_but = sometimes(true);
  job.delay = below(200) * 1ms;
  job.every = 1 + sometimes(below(8));
  return job;
}

// The first rule that the report breaks, or nothing.
std::string broken_rule(const Summary& summary) {
  for (const RankSummary& rank : summary.ranks) {
    if (sum_of(breakdown(rank.gpu_time.value())) != rank.gpu_time->span_length())
      return "a rank's parts are its span";
    if (summary.steps && rank.steady.total() > summary.grid.steady.length())
      return "its steady parts fit the steps";
    for (const TimePart& part : breakdown(rank.steady)) {
      if (part.time < 0s) return "no part is negative";
    }
  }
  Time costs{0};
  for (const Finding& finding : summary.findings) {
    if (finding.cost_total.value() < 0s || finding.cost_per_step.value_or(0s) < 0s)
      return "no cost is negative";
    costs += summary.steps ? finding.cost_per_step.value() : *finding.cost_total;
  }
  if (costs > (summary.steps ? summary.steps->mean : summary.span.length()))
    return "the findings fit the step";

  Time end = summary.phases.at(0).span.start;
  size_t steps = 0;
  for (const Phase& phase : summary.phases) {
    if (std::exchange(end, phase.span.end) != phase.span.start) return "the phases follow each other";
    steps += phase.steps;
  }
  if (steps != (summary.steps ? summary.steps->count : 0)) return "each step is in one phase";

  const Json json = Json::parse(summary_json(summary));
  double shares = 0;
  for (const double share : json["shares"]) shares += share;
  if (std::abs(shares - 1) > 1e-9) return "the shares sum to 1";
  if (json["step_table"].size() != steps) return "each step has a row";
  for (const Json& row : json["step_table"]) {
    int64_t left = row["length_ns"];
    for (const char* part : {"compute_ns", "transfer_ns", "wait_ns", "unmatched_ns", "copy_ns", "idle_ns"}) {
      if (row[part] < 0) return "no part of a step is negative";
      left -= row[part].get<int64_t>();
    }
    if (left != 0) return "a step's parts are its length";
  }
  return "";
}

void expect_cost_near(const Finding& finding, Time cost) {
  ck_assert_msg(std::abs(ratio(finding.cost_per_step.value(), cost) - 1) < 0.05, "%s", finding.text.c_str());
}

// Each process is its rank, its start and its end in seconds. Returns each one's program.
std::vector<size_t> programs_among(const std::vector<std::array<int, 3>>& lives,
                                   const char* source = "slurm") {
  Ranking ranking{source, 0, {}};
  std::vector<ProcessInfo> processes(lives.size());
  for (size_t index = 0; const auto& [rank, start, end] : lives) {
    processes[index].alive = {start * 1s, end * 1s};
    processes[index].file = std::to_string(index);
    ranking.ranks.push_back({processes[index++].file, Rank{rank}});
  }
  assign_programs(ranking, processes);
  std::vector<size_t> programs;
  for (const RankIdentity& identity : ranking.ranks) programs.push_back(identity.program);
  return programs;
}

}  // namespace

TEST(the_account_of_any_modelled_job_adds_up) {
  const char* wanted = std::getenv("GPU_PROFILE_ACCOUNT_JOBS");
  for (unsigned seed = 1; seed <= parse_number<unsigned>(wanted == nullptr ? "" : wanted).value_or(150);
       ++seed) {
    const std::string rule = broken_rule(summary_of_model(any_job(seed)));
    ck_assert_msg(rule.empty(), "seed %u breaks the rule that %s", seed, rule.c_str());
  }
}

TEST(a_rare_stall_is_one_finding_with_its_period) {
  const Summary summary = summary_of_model({.steps = 60, .stall_every = 10, .stall = 700ms, .cause = ""});
  EXPECT_EQ(summary.findings.size(), 1);
  const Finding& stall = summary.findings[0];
  EXPECT_EQ(std::tuple(stall.kind, stall.range), std::tuple("idle-gap", RangePath{"checkpoint"}));
  EXPECT_EQ(stall.period, std::optional<size_t>(10));
  EXPECT_HAS(stall.text, "Every 10th step stalls for 7");
  expect_cost_near(stall, 5 * Time(700ms) / 59);
}

TEST(a_stall_that_one_rank_causes_is_told_once) {
  const Summary summary = summary_of_model(
      {.data = 4, .steps = 60, .cause = "host", .slow_rank = 2, .delay = 200ms, .every = 10});
  EXPECT_EQ(summary.findings.size(), 1);
  EXPECT_EQ(summary.findings[0].kind, "straggler");
  EXPECT_EQ(summary.findings[0].period, std::optional<size_t>(10));
  expect_cost_near(summary.findings[0], 5 * Time(200ms) / 59);
}

TEST(a_straggler_and_a_stall_of_all_ranks_are_two_losses) {
  const Summary summary = summary_of_model({.data = 4,
                                            .steps = 60,
                                            .stall_every = 10,
                                            .stall = 100ms,
                                            .cause = "host",
                                            .slow_rank = 2,
                                            .delay = 20ms});
  EXPECT_EQ(summary.findings.size(), 2);
  expect_cost_near(summary.findings[0], 20ms);
  expect_cost_near(summary.findings[1], 5 * Time(100ms) / 59);
}

TEST(two_periods_are_two_findings) {
  const Summary summary = summary_of_model({.data = 1,
                                            .steps = 160,
                                            .stall_every = 50,
                                            .stall = 1s,
                                            .cause = "host",
                                            .delay = 300ms,
                                            .every = 10});
  EXPECT_EQ(summary.findings.size(), 2);
  EXPECT_EQ(std::tuple(summary.findings[0].period.value(), summary.findings[0].range.back()),
            std::tuple(10U, "load_batch"));
  EXPECT_EQ(std::tuple(summary.findings[1].period.value(), summary.findings[1].range.back()),
            std::tuple(50U, "checkpoint"));
  expect_cost_near(summary.findings[0], 15 * Time(300ms) / 159);
  expect_cost_near(summary.findings[1], 3 * Time(1s) / 159);
}

TEST(a_straggler_is_counted_in_steps_also_where_a_cell_has_several) {
  const Summary summary = summary_of_model(
      {.steps = 4300, .layers = 1, .cause = "host", .slow_rank = 1, .delay = 100ms, .every = 100});
  EXPECT_EQ(summary.grid.steps_in_cell, 2);
  const auto found = std::ranges::find(summary.findings, "straggler", &Finding::kind);
  EXPECT(found != summary.findings.end());
  EXPECT_HAS(found->text, "in 42 of 4299 steps");
  expect_cost_near(*found, 42 * Time(100ms) / 4299);
  EXPECT(std::abs(ratio(found->saving_per_step.value(), 42 * Time(100ms) / 4299) - 1) < 0.05);
}

TEST(a_straggler_is_priced_in_a_single_step) {
  const Summary summary =
      summary_of_model({.data = 4, .steps = 1, .noise = 0, .cause = "host", .slow_rank = 1, .delay = 200ms});
  EXPECT_EQ(summary.findings.at(1).kind, "straggler");
  expect_cost_near(summary.findings[1], 200ms);
}

TEST(drift_is_a_finding_and_its_idle_time_is_not_told_again) {
  const Summary summary = summary_of_model({.steps = 100, .drift = 20ms, .cause = ""});
  EXPECT_EQ(summary.findings.at(0).kind, "drift");
  // The loader's mean is 10 ms above its start, and 2 ms in the first fifth.
  expect_cost_near(summary.findings[0], 8ms);
  expect_cost_near(summary.findings.at(1), 3ms);
}

TEST(steps_that_vary_with_their_batches_or_by_noise_are_no_fault) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    const Summary summary = summary_of_model({.data = 1,
                                              .steps = 80,
                                              .layers = 10,
                                              .seed = seed,
                                              .batch_spread = 0.6,
                                              .long_tail = 0.1,
                                              .cause = ""});
    ck_assert_msg(summary.findings.empty(), "%s",
                  summary.findings.empty() ? "" : summary.findings[0].text.c_str());
  }
}

TEST(start_up_and_evaluation_are_in_no_steady_figure) {
  for (const bool nvtx : {true, false}) {
    const Summary plain = summary_of_model({.noise = 0, .nvtx = nvtx, .cause = ""});
    const Summary summary = summary_of_model(
        {.noise = 0, .nvtx = nvtx, .start_up = 5s, .evaluate_every = 10, .evaluation = 100, .cause = ""});
    EXPECT_EQ(summary.steps.value().count, 40);
    EXPECT(std::chrono::abs(summary.steps->mean - plain.steps.value().mean) < 20us);
    EXPECT(summary.findings.empty());
    EXPECT(summary.time_in(Phase::Kind::start_up) > 5s);
    EXPECT_EQ(summary.time_in(Phase::Kind::other) / 100ms, 24);
    if (!nvtx) continue;
    const Json json = Json::parse(summary_json(summary));
    std::vector<std::string> calls;
    for (const Json& row : json["ranges"]) {
      if (!row["path"].empty())
        calls.push_back(fmt::format("{} {} {}", row["path"].back().get<std::string>(), row["calls"].dump(),
                                    row["steady"]["calls"].dump()));
    }
    EXPECT_EQ(join(calls, ", "),
              "build_model 2 0, iteration 80 78, load_batch 80 78, forward 80 78, backward 80 78, optimizer "
              "80 78, evaluate 8 0, forward 800 0");
  }
}

TEST(ranks_that_run_at_the_same_time_are_one_program) {
  using Programs = std::vector<size_t>;
  EXPECT_EQ(programs_among({{0, 0, 50}, {0, 51, 55}, {1, 0, 52}}), Programs{0, 1, 0});
  // Rank 1 first prepares the data, while rank 0 has begun to wait for it.
  EXPECT_EQ(programs_among({{0, 1, 50}, {1, 0, 5}, {1, 6, 50}}), Programs{1, 0, 1});
  EXPECT_EQ(programs_among({{0, 0, 1}, {1, 2, 3}}), Programs{0, 0});
  EXPECT_EQ(programs_among({{0, 0, 1}, {1, 2, 3}}, "order"), Programs{0, 1});
}

TEST(percentiles_of_ranges_are_within_a_hundredth_over_all_ranks) {
  DurationHistogram even, odd;
  for (int length = 1; length <= 1000; ++length) (length % 2 == 0 ? even : odd).add(length * 1ms);
  even += odd;
  for (const double share : {0.5, 0.9, 0.99})
    EXPECT(std::abs(ratio(even.at_share(share).value(), 1s) / share - 1) < 0.01);
  EXPECT(!DurationHistogram().at_share(0.5));
}
