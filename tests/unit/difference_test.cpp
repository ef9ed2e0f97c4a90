// The parts of gpu-profile diff that judge: what is noise, and what differs between two runs.
#include <numeric>
#include <random>

#include "core/report/diff.hpp"
#include "core/report/run.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

// NOLINTNEXTLINE(performance-unnecessary-value-param): as a StepMeasure has it
Time mean_of_steps(std::vector<Time> lengths) {
  return divided(std::accumulate(lengths.begin(), lengths.end(), Time(0)), lengths.size());
}

// About 10 ms, with a Pareto tail that has no variance. Each step keeps `memory` of the last one's delay.
std::vector<Time> long_tailed_steps(std::mt19937& random, size_t count, double factor = 1,
                                    double memory = 0) {
  std::vector<Time> lengths;
  for (double delay = 0; lengths.size() < count;) {
    const double uniform =
        (static_cast<double>(random()) + 1) / (static_cast<double>(std::mt19937::max()) + 1);
    delay = memory * delay + 0.01 * std::pow(uniform, -1 / 1.5);
    lengths.push_back(scaled(10ms, factor * (1 + delay)));
  }
  return lengths;
}

// In 200 seeded comparisons.
int changes_seen(StepMeasure measure, size_t before, size_t after, double factor, double memory = 0) {
  std::mt19937 random(1);
  int seen = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<Time> first = long_tailed_steps(random, before, 1, memory);
    seen += noise_between(first, long_tailed_steps(random, after, factor, memory), measure) == Noise::beyond
                ? 1
                : 0;
  }
  return seen;
}

RunInfo run_of_command(const std::string& command, const Fields& labels, const Fields& versions) {
  RunInfo run{split(command, ' '), labels, {}};
  for (const auto& [name, version] : versions) run.versions[name] = {{version, {Rank{0}}}};
  return run;
}

}  // namespace

TEST(p99_of_a_few_steps_is_the_longest) {
  std::vector<int> values(200);
  std::iota(values.rbegin(), values.rend(), 1);
  EXPECT_EQ(percentile_99(values), 198);
  EXPECT_EQ(percentile_99(std::vector{1, 9, 2}), 9);
}

TEST(noise_with_a_long_tail_is_seldom_taken_for_a_change) {
  // 5% of 200 is 10, and chance takes that beyond 18 less than once in a hundred times.
  for (const StepMeasure measure : {median<Time>, mean_of_steps, percentile_99<Time>}) {
    for (const auto& [before, after] : {std::pair{4U, 4U}, {7U, 9U}, {40U, 40U}, {150U, 50U}})
      ck_assert_int_le(changes_seen(measure, before, after, 1), 18);
    ck_assert_int_le(changes_seen(measure, 200, 200, 1, 0.8), 18);
  }
}

TEST(a_real_change_is_seen_through_a_long_tail) {
  ck_assert_int_ge(changes_seen(median<Time>, 40, 40, 1.03), 195);
  ck_assert_int_ge(changes_seen(median<Time>, 100, 30, 0.97), 195);
  ck_assert_int_ge(changes_seen(mean_of_steps, 40, 40, 1.2), 180);
}

TEST(a_stall_in_every_tenth_step_moves_the_mean_and_p99_but_not_the_median) {
  const std::vector<Time> even(40, 10ms);
  std::vector<Time> stalling = even;
  for (size_t step = 9; step < stalling.size(); step += 10) stalling[step] += 38ms;
  EXPECT_EQ(noise_between(even, stalling, median<Time>), Noise::within);
  EXPECT_EQ(noise_between(even, stalling, mean_of_steps), Noise::beyond);
  EXPECT_EQ(noise_between(stalling, even, percentile_99<Time>), Noise::beyond);
  // One stall could have come in either run.
  std::vector<Time> once = even;
  once[20] += 1s;
  EXPECT_EQ(noise_between(even, once, mean_of_steps), Noise::rests_on_few_steps);
  std::vector<Time> shorter_once = even;
  shorter_once[3] += 500ms;
  EXPECT_EQ(noise_between(shorter_once, once, mean_of_steps), Noise::within);
}

TEST(three_steps_a_side_cannot_tell_a_change_from_noise_and_four_can) {
  const auto verdict = [](size_t before, size_t after) {
    return noise_between(std::vector<Time>(before, 10ms), std::vector<Time>(after, 20ms), median<Time>);
  };
  EXPECT_EQ(verdict(0, 9), Noise::too_few_steps);
  EXPECT_EQ(verdict(3, 3), Noise::too_few_steps);
  EXPECT_EQ(verdict(4, 4), Noise::beyond);
  EXPECT_EQ(verdict(100'000, 5), Noise::beyond);
}

TEST(a_finding_with_another_reason_or_function_is_new_and_one_whose_line_moved_is_not) {
  const auto with_finding = [](std::string_view reason, std::optional<Frame> frame) {
    Summary summary;
    Finding& finding = summary.findings.emplace_back();
    finding.kind = "straggler";
    finding.reason = reason;
    if (frame) finding.where = Where{*frame, {}};
    return summary;
  };
  const Summary saving = with_finding("checkpoint", Frame{"keep", "a/train.py", 7});
  EXPECT_EQ(findings_only_in(saving, with_finding("checkpoint", Frame{"keep", "b/train.py", 9})).size(), 0);
  EXPECT_EQ(findings_only_in(saving, with_finding("", std::nullopt)).size(), 0);
  EXPECT_EQ(findings_only_in(saving, with_finding("code", Frame{"keep", "a/train.py", 7})).size(), 1);
  EXPECT_EQ(findings_only_in(saving, with_finding("checkpoint", Frame{"log", "a/train.py", 7})).size(), 1);
}

TEST(only_what_differs_between_two_runs_is_listed) {
  const RunInfo before = run_of_command("python a.py --batch 64 --lr 64 --amp", {{"same", "1"}, {"try", "1"}},
                                        {{"torch", "2.10"}, {"nccl", "2.28"}});
  const RunInfo after = run_of_command("python a.py --batch 128 --lr 64 --amp --compile", {{"same", "1"}},
                                       {{"torch", "2.11"}, {"nccl", "2.28"}, {"triton", "3.6"}});
  EXPECT_EQ(run_changes_text(run_changes(before, after)),
            "\nWhat differs between the runs\n"
            "  command, only in A: --batch 64\n"
            "  command, only in B: --batch 128 --compile\n"
            "  label try: 1 in A, none in B\n"
            "  torch: 2.10 in A, 2.11 in B\n"
            "  triton: not found in A, 3.6 in B\n");
  EXPECT_EQ(run_changes_text(run_changes(before, before)), "");
  // An import knows no command and few versions.
  EXPECT_EQ(
      run_changes_json(run_changes(run_of_command("", {{"same", "1"}}, {{"nccl", "2.27"}}), after)).dump(),
      R"([{"kind":"version","name":"nccl","a":"2.27","b":"2.28"}])");
}
