// More work or a slow GPU, and the findings about uneven work, on modelled jobs.
#include <filesystem>

#include "core/analysis/stragglers/batches.hpp"
#include "core/analysis/stragglers/verdict.hpp"
#include "core/analysis/stragglers/workload.hpp"
#include "core/pipeline/job_analyser.hpp"
#include "core/recording/folder.hpp"
#include "core/report/json.hpp"
#include "tests/jobs/model.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using jobs::Sizes;

// With only the findings that blame ranks.
Summary blame_in(jobs::Job job, const std::string& step = "") {
  job.steps = std::min(job.steps, 16);
  const std::string folder = unit::scratch_folder() + "/job";
  jobs::write_recordings(job, folder);
  LocalExchange local;
  JobAnalyser analyser(recording::list_recordings(folder), local);
  if (!step.empty()) analyser.set_step(step);
  Summary summary = analyser.analyse(analyser.latest_window()).value();
  std::filesystem::remove_all(folder);
  std::erase_if(summary.findings, [](const Finding& one) {
    return one.kind != "straggler" && !one.kind.starts_with("uneven-");
  });
  return summary;
}

// "straggler rank 2 gpu slow-gpu".
std::string blamed(const Summary& summary) {
  std::vector<std::string> all;
  for (const Finding& one : summary.findings)
    all.push_back(fmt::format("{} {} {} {}", one.kind, name_ranks(one.ranks), one.cause, one.reason));
  return join(all, "; ");
}

// Rank 0 has the same launches as rank 1. A product, attention, a sum and the optimizer take that many times
// as long on it, and 10 ms each on rank 1; one with 0 is on neither.
Verdict verdict_on(std::array<double, 4> factors, std::array<uint64_t, 2> mean_inputs = {}) {
  constexpr std::array uses{KernelUse::product, KernelUse::attention, KernelUse::other, KernelUse::optimizer};
  Program program;
  program.grid.edges = {0s, 1s};
  std::array<RankSummary, 2> ranks;
  for (size_t number = 0; number < ranks.size(); ++number) {
    Workload work{
        .cells = {{.threads = 1000}}, .fixed_threads = factors[3] > 0 ? 100U : 0U, .has_sizes = true};
    Cell& cell = ranks.at(number).cells.emplace_back();
    for (uint32_t kernel = 0; kernel < uses.size(); ++kernel) {
      if (factors.at(kernel) == 0) continue;
      const Time time = scaled(10ms, number == 0 ? factors.at(kernel) : 1);
      work.configs[kernel] = {{1, time}, kernel, uses.at(kernel)};
      cell.compute += time;
      if (uses.at(kernel) == KernelUse::optimizer) work.cells[0].fixed = time;
    }
    ranks.at(number).identity.rank = Rank{static_cast<int>(number)};
    ranks.at(number).process.mean_input = mean_inputs.at(number);
    ranks.at(number).results.put(std::move(work));
  }
  return judge_compute(ranks[0], ranks[1], {0}, true, Roles({ranks.data(), &ranks[1]}, program));
}

}  // namespace

TEST(a_slow_gpu_is_known_by_its_optimizer_and_named_for_an_admin) {
  for (const Sizes sizes : {Sizes::follow_work, Sizes::none}) {
    const Summary summary = blame_in(
        {.data = 2, .stages = 2, .layers = 1, .cause = "gpu", .slow_rank = 2, .delay = 8ms, .sizes = sizes});
    EXPECT_EQ(blamed(summary), "straggler rank 2 gpu slow-gpu");
    EXPECT_HAS(summary.findings[0].text, "even the optimizer");
    EXPECT_HAS(summary.findings[0].text, "check GPU-2 on n1");
    EXPECT_EQ(Json::parse(summary_json(summary))["findings"][0]["gpus"].dump(),
              R"([{"rank":2,"host":"n1","device":0,"uuid":"GPU-2","pci":null}])");
    const Remedy& remedy = summary.findings[0].remedies.at(0);
    EXPECT(remedy.kind == Remedy::Kind::match_peers && remedy.peers == std::vector{Rank{3}});
  }
}

TEST(a_gpu_that_is_slow_now_and_then_is_mended_in_those_steps) {
  const Summary summary = blame_in({.cause = "gpu", .slow_rank = 1, .delay = 60ms, .every = 4});
  EXPECT_EQ(blamed(summary), "straggler rank 1 gpu slow-gpu");
  const std::vector<size_t>& cells = summary.findings[0].remedies.at(0).cells;
  EXPECT_EQ(std::count(cells.begin(), cells.end(), 8), 1);
  EXPECT_EQ(std::count(cells.begin(), cells.end(), 7), 0);
}

TEST(recorded_clocks_say_why_a_gpu_is_slow) {
  const Summary summary = blame_in({.cause = "gpu", .slow_rank = 1, .delay = 20ms, .gauges = true});
  EXPECT_HAS(summary.findings.at(0).text, "throttled by heat for 100% of its work, and ran at 990 MHz");
}

TEST(more_work_is_no_slow_gpu_whatever_the_launch_sizes_show) {
  for (const Sizes sizes : {Sizes::follow_work, Sizes::fixed, Sizes::none}) {
    EXPECT_EQ(
        blamed(blame_in({.data = 3, .cause = "imbalance", .slow_rank = 1, .delay = 200ms, .sizes = sizes})),
        "straggler rank 1 imbalance more-work");
  }
}

TEST(a_replica_with_more_work_is_one_finding_and_shares_it_within_each_stage) {
  const Summary summary = blame_in(
      {.tensor = 2, .stages = 2, .layers = 1, .cause = "imbalance", .delay = 8ms, .sizes = Sizes::fixed});
  EXPECT_EQ(blamed(summary), "straggler ranks 0-1,4-5 imbalance more-work");
  EXPECT_HAS(summary.findings[0].text, "the ranks that work on its batch take longer too");
  EXPECT_EQ(summary.findings[0].remedies.size(), 2);
  EXPECT_EQ(name_ranks(summary.findings[0].remedies[1].ranks), "ranks 4-7");
}

TEST(a_shared_gpu_is_never_blamed) {
  const Summary summary =
      blame_in({.cause = "gpu", .slow_rank = 1, .delay = 20ms, .gauges = true, .ranks_on_gpu = 2});
  EXPECT_EQ(blamed(summary), "straggler rank 1  ");
  EXPECT_HAS(summary.findings[0].text, "It shares its GPU");
}

TEST(which_kernels_are_slower_tells_the_cause_or_leaves_it_open) {
  EXPECT_EQ(verdict_on({1.5, 1.5, 1.5, 1.5}).cause, "gpu");
  EXPECT_EQ(verdict_on({1.5, 1.5, 1.5, 1}).cause, "imbalance");
  EXPECT_HAS(verdict_on({1, 3, 1, 0}).text, "longer sequences");
  // A low clock spares the kernels that wait for memory.
  EXPECT_EQ(verdict_on({1.5, 1.5, 1, 1}).cause, "");
  EXPECT_EQ(verdict_on({1.5, 1.5, 1.5, 0}).cause, "");
}

TEST(shapes_decide_where_launches_do_not) {
  EXPECT_EQ(verdict_on({1.5, 1.5, 1, 1}, {1000, 1000}).cause, "gpu");
  EXPECT_EQ(verdict_on({1.5, 1.5, 1, 1}, {1400, 1000}).text, "its operators' inputs have 40% more elements");
  EXPECT_EQ(verdict_on({1, 3, 1, 1}, {1000, 1000}).cause, "imbalance");
}

TEST(a_heavy_stage_is_uneven_with_no_launch_sizes_too) {
  const Summary summary = blame_in(
      {.stages = 2, .layers = 1, .cause = "stage", .slow_rank = 2, .delay = 12ms, .sizes = Sizes::none});
  EXPECT_EQ(blamed(summary), "uneven-stages ranks 2-3 imbalance more-work");
  EXPECT_HAS(summary.findings[0].text, "The last stage");
  EXPECT(std::abs(summary.findings[0].remedies.at(0).factor - 32.0 / 38) < 0.02);
  EXPECT(std::abs(summary.findings[0].remedies.at(1).factor - 32.0 / 26) < 0.02);
}

TEST(a_heavy_rank_that_changes_with_the_step_is_uneven_batches) {
  EXPECT_EQ(blamed(blame_in({.data = 4, .cause = "batches", .delay = 10ms})),
            "uneven-batches ranks 0-3 imbalance more-work");
  EXPECT_EQ(
      blamed(blame_in({.stages = 2, .layers = 1, .cause = "batches", .delay = 16ms, .sizes = Sizes::none})),
      "uneven-batches ranks 0-3 imbalance more-work");
}

TEST(uneven_experts_are_told_from_batches_and_from_a_slow_gpu) {
  const auto with = [](const char* cause, int rank) {
    return blamed(
        blame_in({.data = 4, .layers = 2, .cause = cause, .slow_rank = rank, .delay = 8ms, .experts = true}));
  };
  EXPECT_EQ(with("experts", -1), "uneven-experts ranks 0-3 imbalance more-work");
  EXPECT_EQ(with("experts", 2), "uneven-experts rank 2 imbalance more-work");
  EXPECT_EQ(with("batches", 0), "uneven-batches ranks 0-3 imbalance more-work");
  EXPECT_EQ(with("gpu", 2), "straggler rank 2 gpu slow-gpu");
}

TEST(a_cured_job_has_nobody_to_blame) {
  for (const char* cause : {"gpu", "imbalance", "stage", "batches", "experts"})
    EXPECT_EQ(blamed(blame_in(
                  {.stages = 2, .layers = 1, .cause = cause, .slow_rank = -1, .delay = 20ms, .cured = true})),
              "");
}

TEST(a_slow_link_is_mended_on_the_communicators_that_it_slows) {
  const Summary summary =
      blame_in({.data = 4, .tensor = 2, .cause = "network", .slow_rank = 3, .delay = 10ms});
  EXPECT_EQ(blamed(summary), "straggler rank 3 network ");
  std::set<std::string> slowed;
  for (const Remedy& remedy : summary.findings[0].remedies) slowed.insert(name_ranks(remedy.ranks));
  EXPECT(slowed == std::set<std::string>{"ranks 2-3", "ranks 1,3,5,7"});
}

TEST(ranks_that_meet_only_after_several_steps_are_compared_over_those) {
  const Summary summary =
      blame_in({.data = 3, .layers = 1, .accumulation = 4, .cause = "host", .slow_rank = 2, .delay = 20ms},
               "backward");
  EXPECT_EQ(blamed(summary), "straggler rank 2 host ");
  EXPECT_EQ(summary.findings[0].range.back(), "load_batch");
  EXPECT(std::chrono::abs(summary.findings[0].cost_per_step.value() - 5ms) < 500us);
}

TEST(a_rank_that_draws_larger_batches_by_chance_is_no_straggler) {
  for (const int steps : {3, 8})
    EXPECT_EQ(blamed(blame_in({.data = 16, .steps = steps, .layers = 1, .uneven = 0.3})),
              "uneven-batches ranks 0-15 imbalance more-work");
  // One steady step does not show whether that is chance. The ranks have one remedy, and so one finding.
  EXPECT_EQ(blamed(blame_in({.data = 16, .steps = 2, .layers = 1, .uneven = 0.3})),
            "straggler ranks 3-4,6,11-12 imbalance more-work");
}

TEST(a_rank_that_has_most_of_the_excess_stays_a_straggler) {
  const Summary summary =
      blame_in({.data = 4, .uneven = 0.05, .cause = "imbalance", .slow_rank = 1, .delay = 18ms});
  EXPECT_EQ(blamed(summary), "straggler rank 1 imbalance more-work");
}

TEST(uneven_micro_batches_are_found_in_a_pipeline_whose_stages_have_even_sums) {
  const Summary uneven = blame_in({.data = 1, .stages = 4, .layers = 1, .uneven_passes = 0.5});
  EXPECT_EQ(blamed(uneven), "uneven-batches ranks 0-3 imbalance more-work");
  EXPECT_HAS(uneven.findings.at(0).text, "Give every micro-batch equal work");
  // Batches that change only from step to step leave the passes of a step alike.
  const Summary even = blame_in({.data = 1, .stages = 4, .layers = 1, .batch_spread = 0.2});
  EXPECT_EQ(blamed(even), "");
  // A lognormal size has the mean exp(sigma^2 / 2).
  const Time cured =
      scaled(blame_in({.data = 1, .stages = 4, .layers = 1}).steps.value().mean, std::exp(0.125));
  EXPECT(std::abs(ratio(uneven.steps.value().mean - uneven.findings[0].saving_per_step.value(), cured) - 1) <
         0.08);
}

TEST(a_stage_whose_optimizer_is_slow_too_may_have_slow_gpus) {
  const Summary summary =
      blame_in({.stages = 2, .layers = 1, .cause = "gpu", .slow_rank = 2, .slow_ranks = 2, .delay = 12ms});
  EXPECT_EQ(blamed(summary), "uneven-stages ranks 2-3  ");
  EXPECT_HAS(summary.findings.at(0).text, "either there is more work or all those GPUs are slow");
}

TEST(a_slow_stage_of_one_rank_shares_its_work_with_the_others) {
  const Summary summary = blame_in({.data = 1,
                                    .stages = 3,
                                    .layers = 1,
                                    .cause = "gpu",
                                    .slow_rank = 2,
                                    .delay = 18ms,
                                    .sizes = Sizes::none});
  EXPECT_EQ(blamed(summary), "straggler rank 2  ");
  EXPECT_HAS(summary.findings.at(0).text, "move layers");
  const Remedy& remedy = summary.findings[0].remedies.at(0);
  EXPECT(remedy.kind == Remedy::Kind::share_by_step && remedy.ranks.size() == 3);
}

TEST(work_that_slips_into_the_next_step_once_is_no_uneven_batch) {
  const auto cost_with = [](size_t slips) {
    Program program;
    program.grid.steps_in_cell = 1;
    program.grid.end_compared = 8;
    for (int edge = 0; edge <= 8; ++edge) program.grid.edges.emplace_back(edge * 10ms);
    std::array<RankSummary, 2> ranks;
    for (size_t number = 0; number < ranks.size(); ++number) {
      Workload work{.has_sizes = true};
      for (size_t cell = 0; cell < 8; ++cell) {
        const int kernels = number == 0 || cell >= 2 * slips ? 1 : 2 * static_cast<int>(cell % 2);
        work.cells.push_back({.threads = static_cast<uint64_t>(kernels)});
        Cell& own = ranks.at(number).cells.emplace_back();
        own.compute = kernels * 4ms;
        own.whole_wait = 2ms;
      }
      ranks.at(number).identity.rank = Rank{static_cast<int>(number)};
      ranks.at(number).results.put(std::move(work));
    }
    const RankGroup both{ranks.data(), &ranks[1]};
    return find_uneven_batches(both, Roles(both, program), program.grid).value_or(UnevenBatches{}).cost;
  };
  EXPECT(cost_with(1) == 0ms);
  EXPECT(cost_with(4) == 16ms);
}

TEST(a_pause_across_the_edge_of_a_step_counts_once) {
  const Summary summary = blame_in(
      {.stages = 4, .steps = 14, .layers = 1, .cause = "host", .slow_rank = 6, .delay = 150ms, .every = 5});
  EXPECT_HAS(summary.findings.at(0).text, "at a time, in 2 of 13 steps");
}
