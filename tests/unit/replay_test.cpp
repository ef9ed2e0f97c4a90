// The replay. Where it can be had, the right saving comes from the same job without its fault.
#include "core/analysis/replay/savings.hpp"
#include "core/report/overview.hpp"
#include "tests/unit/summaries.hpp"
#include "tests/unit/timelines.hpp"
// It includes check.h, and so comes last.
#include "tests/unit/scripted_job.hpp"

using namespace gpu_profile;
using unit::RankScript;
using unit::run_script;
using unit::summary_of_model;

namespace {

bool is_near(std::optional<Time> found, Time right, Time margin = 100us) {
  return found && std::chrono::abs(*found - right) <= margin;
}

void pause_in(RankScript& script, const std::string& range, Time length) {
  script.in_range(range, [&] { script.actions.push_back({jobs::Action::pause, "", length}); });
}

// With each rank's graphs, so that a test can replay them again.
struct AnalysedModel {
  explicit AnalysedModel(const jobs::Job& job) {
    const std::string folder = unit::scratch_folder() + "/analysed";
    jobs::write_recordings(job, folder);
    LocalExchange local;
    JobAnalyser analyser(recording::list_recordings(folder), local);
    std::mutex mutex;
    const auto keep = [&](const RankInput& rank, const RankReport& report) {
      const std::lock_guard lock(mutex);
      graphs[rank.identity.rank] = report.details.get<RankGraphs>().by_stretch;
    };
    summary = analyser.analyse(analyser.latest_window(), keep).value();
  }

  [[nodiscard]] Program replayed(uint64_t most_nodes) const {
    Program program = summary;
    program.replay = {};
    program.replay.sample = summary.replay.sample;
    for (Finding& finding : program.findings) finding.saving_per_step.reset();
    const replay::Order order = replay::order_for(program, summary.main_ranks(), most_nodes);
    std::vector<replay::StretchResult> results;
    for (size_t stretch = 0; !order.ranks.empty() && stretch < program.replay.sample.stretches.size();
         ++stretch) {
      std::vector<replay::Graph> chosen;
      for (const Rank rank : order.ranks)
        chosen.push_back(from_wire<replay::Graph>(to_wire(graphs.at(rank).at(stretch))));
      results.push_back(replay::replay_stretch(order, program, stretch, std::move(chosen)));
    }
    replay::conclude_savings(order, results, summary.main_ranks(), program);
    return program;
  }

  Summary summary;
  std::map<Rank, std::vector<replay::Graph>> graphs;
};

// Twelve steps of 10 ms. `add` is given each one's start.
Timeline steps_of_ten_ms(const std::function<void(unit::TimelineMaker&, int start)>& add) {
  unit::TimelineMaker maker;
  for (int start = 0; start < 120'000; start += 10'000) {
    maker.range("step", start, start + 10'000);
    add(maker, start);
  }
  return maker.make();
}

}  // namespace

TEST(a_pause_saves_only_what_the_gpu_does_not_hide) {
  const Summary summary = run_script(1, [](RankScript& script) {
    script.kernel("gemm", 10ms);
    pause_in(script, "log", 25ms);
    script.update();
  });
  EXPECT(is_near(summary.findings.at(0).saving_per_step, 15ms));
  EXPECT(is_near(summary.replay.ideal_step, 10'500us));
  EXPECT(is_near(summary.replay.replayed_step, summary.steps.value().mean, 1us));
  EXPECT_HAS(told_with_saving(summary.findings[0], summary),
             "Save 15.0 ms a step (59%): the GPU is idle in \"log\"");
  EXPECT_EQ(outlook_sentence(summary), "With that fixed a step would take 10.5 ms.");
}

TEST(a_straggler_saves_only_its_lead_over_the_next) {
  const Summary summary = run_script(4, [](RankScript& script) {
    pause_in(script, "load", script.rank == 1 ? 50ms : 0ms);
    script.kernel("gemm", script.rank == 2 ? 40ms : 10ms);
    script.actions.back().grid = script.rank == 2 ? 400 : 100;
    script.collective("ncclAllReduce", script.world(), 1 << 20);
    script.update();
  });
  EXPECT_EQ(summary.findings.size(), 2);
  EXPECT(summary.findings[0].ranks == std::vector{Rank{1}} &&
         is_near(summary.findings[0].saving_per_step, 20ms));
  EXPECT(summary.findings[1].ranks == std::vector{Rank{2}} &&
         is_near(summary.findings[1].saving_per_step, 0ms));
  EXPECT_HAS(told_with_saving(summary.findings[1], summary), "Nothing to save yet");
  EXPECT(is_near(summary.replay.ideal_step, 18'150us));

  const std::vector<PathPart>& path = summary.replay.critical_path.parts;
  EXPECT_EQ(std::tuple(number(path.at(0).rank), path_text(path[0].range), path[0].what),
            std::tuple(1, "step > load", "host"));
  EXPECT_EQ(std::tuple(number(path.at(1).rank), path[1].what), std::tuple(1, "compute"));
  EXPECT(is_near(path[0].length, 50ms) && is_near(path[1].length, 10'500us, 600us));
  Time whole{0};
  for (const PathPart& part : path) whole += part.length;
  EXPECT(is_near(whole, summary.steps.value().median));
}

TEST(findings_are_in_the_order_of_their_savings_and_not_of_their_costs) {
  const Summary summary = run_script(4, [](RankScript& script) {
    pause_in(script, "load", script.rank == 1 ? 50ms : 0ms);
    pause_in(script, "augment", script.rank == 2 ? 45ms : 0ms);
    script.kernel("gemm", 10ms);
    script.collective("ncclAllReduce", script.world(), 1 << 20);
    script.update();
    script.actions.push_back({jobs::Action::synchronise});
    pause_in(script, "log", 12ms);
    script.kernel("norm", 10us);
  });
  EXPECT_EQ(summary.findings.at(0).range.back(), "log");
  EXPECT(is_near(summary.findings[0].saving_per_step, 12ms) &&
         is_near(summary.findings.at(1).saving_per_step, 5ms));
  EXPECT(summary.findings[1].cost_per_step > summary.findings[0].cost_per_step);
}

TEST(a_transfer_that_was_hidden_holds_up_the_step_once_the_work_beside_it_is_even) {
  const auto job = [](Time heavy, Time others) {
    return run_script(4, [=](RankScript& script) {
      script.kernel("embed", 1ms);
      script.collective("ncclAllReduce", script.world(), 1 << 20, 30ms, true);
      script.kernel("gemm", script.rank == 3 ? heavy : others);
      script.actions.back().grid = script.rank == 3 && heavy > others ? 400 : 100;
      script.update();
      script.collective("ncclAllReduce", script.world(), 4);
    });
  };
  const Summary uneven = job(60ms, 10ms);
  EXPECT_EQ(uneven.findings.at(0).cause, "imbalance");
  EXPECT(is_near(uneven.findings[0].saving_per_step,
                 uneven.steps.value().mean - job(22'500us, 22'500us).steps.value().mean, 2ms));
}

TEST(work_that_starts_late_for_no_recorded_reason_leaves_the_savings_unknown) {
  const auto summary_with = [](int delay) {
    return unit::summary_of({steps_of_ten_ms([&](unit::TimelineMaker& maker, int start) {
      maker.work("gemm", start + 4'000, start + 4'005, start + 6'000);
      maker.work("adam_step", start + 4'010, start + 6'000 + delay, start + 9'990);
      maker.call("cudaDeviceSynchronize", start + 4'020, start + 9'995);
    })});
  };
  EXPECT(is_near(summary_with(500).findings.at(0).saving_per_step, 4ms));
  const Summary summary = summary_with(700);
  EXPECT(summary.findings.at(0).cost_per_step && !summary.findings[0].saving_per_step &&
         !summary.replay.ideal_step);
  EXPECT_HAS(outlook_sentence(summary),
             "gives a step of 9.40 ms and not the recorded 10.0 ms. GPU work starts late");
  EXPECT_EQ(told_with_saving(summary.findings[0], summary), summary.findings[0].text);
}

TEST(a_host_that_goes_on_just_as_its_stream_runs_empty_has_waited_for_it) {
  const auto host_time = [](int resumed) {
    const Summary summary = unit::summary_of({steps_of_ten_ms([&](unit::TimelineMaker& maker, int start) {
      maker.work("gemm", start, start + 5, start + 5'000);
      maker.work("adam_step", start + resumed, start + resumed + 5, start + 9'990);
      maker.call("cudaDeviceSynchronize", start + resumed + 10, start + 9'995);
    })});
    Time sum{0};
    for (const PathPart& part : summary.replay.critical_path.parts)
      sum += part.what == "host" ? part.length : 0us;
    return sum;
  };
  EXPECT(is_near(host_time(5'020), 0us));
  EXPECT(is_near(host_time(5'500), 5'500us));
}

TEST(a_recorded_wait_between_streams_counts_although_it_held_nothing_up) {
  // The last kernel needs the other stream's, which ends long before the host has got to launch it.
  const auto saving_with = [](bool waits) {
    std::vector<StreamWait> recorded;
    Timeline timeline = steps_of_ten_ms([&](unit::TimelineMaker& maker, int start) {
      maker.work("gemm", start, start + 5, start + 3'100).stream = 13;
      for (int launch = 200; launch < 8'000; launch += 200) maker.kernel("gelu", start + launch);
      maker.work("adam_step", start + 8'000, start + 8'005, start + 9'990);
      maker.call("cudaDeviceSynchronize", start + 8'010, start + 9'995);
      recorded.push_back({(start + 7'990) * 1us, (start + 5) * 1us, 7, waits ? 13U : 99U});
    });
    timeline.stream_waits = recorded;
    return unit::summary_of({timeline}).findings.at(0).saving_per_step;
  };
  EXPECT(is_near(saving_with(true), 4'900us));
  EXPECT(is_near(saving_with(false), 6'900us));
}

TEST(a_sample_of_the_steps_foresees_the_cured_job_also_with_kernels_merged) {
  jobs::Job job{.data = 2,
                .steps = 30,
                .layers = 1,
                .pieces = 1000,
                .stall_every = 12,
                .stall = 60ms,
                .cause = "gpu",
                .delay = 3ms};
  AnalysedModel model(job);
  EXPECT(!model.summary.replay.sample.is_whole && model.summary.replay.steps < 12);
  job.pieces = 1;
  job.cured = true;
  const Time cured = summary_of_model(job).steps.value().mean;
  job.stall = 0ms;
  const std::array right{cured - summary_of_model(job).steps.value().mean,
                         model.summary.steps.value().mean - cured};

  const size_t unmerged = model.graphs.at(Rank{0}).at(0).nodes.size();
  for (auto& [rank, graphs] : model.graphs) {
    for (replay::Graph& graph : graphs) replay::merge_kernels(graph, 100);
  }
  EXPECT(30 * model.graphs.at(Rank{0}).at(0).nodes.size() < unmerged);
  for (const Program& program : {Program(model.summary), model.replayed(replay::most_replayed_nodes)}) {
    EXPECT(is_near(program.replay.replayed_step, program.replay.recorded_step, 20us));
    EXPECT(is_near(program.findings.at(0).saving_per_step, right[0], 300us));
    EXPECT(is_near(program.findings.at(1).saving_per_step, right[1], 300us));
  }
}

TEST(the_weights_of_a_sample_stand_for_all_steps_and_for_all_that_the_stalls_lose) {
  Program program;
  StepStatistics& steps = program.steps.emplace();
  steps.count = 1000;
  steps.median = 10ms;
  Time whole{0};
  for (size_t step = 0; step < steps.count; ++step) {
    whole += steps.lengths.emplace_back(step == 501 ? 20s : step % 20 == 19 ? 110ms : 10ms);
    if (steps.lengths.back() > 10ms) steps.stalls.push_back({step});
  }
  program.grid.steady = IntervalSet({{0s, whole}});
  const StepSample sample = choose_steps(program, 100'000'000);
  double weight = 0;
  Time weighted{0};
  size_t count = 0;
  for (const Stretch& stretch : sample.stretches) {
    for (const ReplayedStep& step : stretch) {
      std::tie(weight, weighted) =
          std::pair(weight + step.weight, weighted + scaled(step.span.length(), step.weight));
      EXPECT(step.number != 501 || step.weight == 1);
      ++count;
    }
  }
  EXPECT(std::abs(weight - 1000) < 0.01 && is_near(weighted, whole));
  EXPECT(count <= 14 && sample.kernels_in_run > 1);
}

TEST(a_few_copies_of_the_model_with_the_culprit_stand_for_a_job_too_large_to_replay) {
  const AnalysedModel model(
      {.data = 12, .tensor = 2, .steps = 12, .cause = "host", .slow_rank = 17, .delay = 10ms});
  const uint64_t nodes = model.graphs.at(Rank{0}).at(0).nodes.size();
  const Program program = model.replayed(7 * nodes);
  EXPECT_EQ(program.replay.ranks, 6);
  EXPECT(is_near(program.findings.at(0).saving_per_step, model.summary.findings[0].saving_per_step.value(),
                 300us));
  EXPECT(is_near(program.findings[0].saving_per_step, 10ms, 500us));
  EXPECT_HAS(model.replayed(nodes / 2).replay.doubt, "too many operations");
}
