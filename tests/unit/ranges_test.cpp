#include <set>

#include "core/analysis/ranges/range_names.hpp"
#include "core/analysis/ranges/range_table.hpp"
#include "core/analysis/steps/step_statistics.hpp"
#include "core/base/text.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;
using unit::TimelineMaker;

namespace {

// "PATH=KERNELS", with a * if a helper launched some.
std::string kernels_by_range(const TimelineMaker& maker) {
  const Timeline timeline = maker.make();
  std::vector<std::string> rows;
  for (const RangeRow& row : unit::range_table(timeline))
    rows.push_back(fmt::format("{}={}{}", join(row.path, "/"), row.times.kernels,
                               row.times.helper_kernels > 0 ? "*" : ""));
  return join(rows, " ");
}

std::string folded(const std::vector<std::string>& names) {
  TimelineMaker maker;
  for (int at = 0; const std::string& name : names) maker.range(name, at, at + 1), at += 2;
  const std::vector<std::string> all = fold_range_names(maker.make());
  const std::set<std::string> distinct(all.begin(), all.end());
  return join({distinct.begin(), distinct.end()}, "|");
}

// "RANGE COUNT MEDIAN".
std::string steps_of(const TimelineMaker& maker, const std::optional<std::string>& glob = {}) {
  const Timeline timeline = maker.make();
  const auto steps = find_steps(timeline, build_range_tree(timeline), glob);
  return steps ? fmt::format("{} {} {}", steps->range, steps->count(), step_statistics(*steps).median / 1us)
               : "none";
}

// 3 epochs of 6 steps of 1,000 us, each with 4 micro-batches. An empty name leaves that range out.
TimelineMaker training(const std::string& epoch, const std::string& step, const std::string& micro_batch) {
  TimelineMaker maker;
  for (int index = 0; index < 18; ++index) {
    const int start = index * 1000;
    if (index % 6 == 0 && !epoch.empty()) maker.range(epoch, start, start + 6000);
    if (!step.empty()) maker.range(step + std::to_string(index % 6), start, start + 1000);
    for (int at = start + 100; at < start + 900; at += 200) {
      if (!micro_batch.empty()) maker.range(micro_batch, at, at + 190);
      for (int layer = 0; layer < 9; ++layer)
        maker.kernel(layer == 4 ? "loss" : layer < 4 ? "gemm" : "gemm_backward", at + layer * 20);
    }
    maker.kernel("adam", start + 950);
  }
  return maker;
}

}  // namespace

TEST(counters_fold_and_recurring_numbers_stay) {
  EXPECT_EQ(folded({"iteration12", "iteration13", "iteration14"}), "iteration");
  EXPECT_EQ(folded({"layer1", "layer2", "layer1", "layer2"}), "layer1|layer2");
  EXPECT_EQ(folded({"ProfilerStep#3"}), "ProfilerStep");
  EXPECT_EQ(folded({"resnet18"}), "resnet18");
  EXPECT_EQ(folded({"gpt2 step 1", "gpt2 step 2"}), "gpt2 step");
  EXPECT_EQ(folded({"step 1 layer1", "step 1 layer2", "step 2 layer1", "step 2 layer2"}),
            "step layer1|step layer2");
  EXPECT_EQ(folded({"iter0", "iter1", "iter2", "iter0", "iter1", "iter2"}), "iter");
  EXPECT_EQ(folded({"aten::conv2d, seq = 7, op_id = 90", "aten::conv2d, op_id = 91",
                    "AddBackward0, stashed seq = 3"}),
            "AddBackward0|aten::conv2d");
  EXPECT_EQ(
      folded({"minibatch 0", "minibatch 1", "minibatch 2", "minibatch 0", "minibatch 1", "minibatch 2"}),
      "minibatch");
  EXPECT_EQ(
      folded({"iter_block0", "iter_block1", "iter_block2", "iter_block0", "iter_block1", "iter_block2"}),
      "iter_block0|iter_block1|iter_block2");
  EXPECT_EQ(folded({"1", "2", ""}), "#|(unnamed)");
}

TEST(a_range_has_the_union_and_the_span_of_what_it_launched) {
  TimelineMaker maker;
  maker.range("outer", 0, 50);
  maker.range("inner", 10, 20);
  maker.work("a", 5, 100, 130);
  maker.work("b", 12, 120, 150);
  maker.work("b", 14, 170, 180);
  maker.work("c", 60, 200, 205);
  const Timeline timeline = maker.make();
  const std::vector<RangeRow> rows = unit::range_table(timeline);
  const auto times = [&](size_t row) {
    return std::vector{rows[row].times.cpu, rows[row].times.gpu, rows[row].times.gpu_span};
  };
  EXPECT_EQ(kernels_by_range(maker), "outer=3 outer/inner=2 =1");
  EXPECT_EQ(times(0), std::vector<Time>{50us, 60us, 80us});
  EXPECT_EQ(times(1), std::vector<Time>{10us, 40us, 60us});
  EXPECT_EQ(rows[0].top_kernels[0].first, "b");
}

TEST(a_helpers_work_counts_under_the_range_that_waits_for_it) {
  for (const bool emit_nvtx : {false, true}) {
    TimelineMaker maker(2);
    for (int start = 0; start < 100000; start += 10000) {
      maker.range("forward", start, start + 3000);
      maker.kernel("f", start + 100);
      maker.range("backward", start + 3000, start + 9000);
      for (int at = start + 3200; at < start + 8800; at += 700) {
        if (emit_nvtx) maker.range("MulBackward0, seq = " + std::to_string(at), at - 5, at + 5, 1);
        maker.kernel("b", at, 1);
      }
    }
    EXPECT_EQ(kernels_by_range(maker),
              std::string("forward=10 backward=80*") + (emit_nvtx ? " backward/MulBackward0=80" : ""));
  }
}

TEST(so_does_that_of_threads_that_live_for_one_call) {
  TimelineMaker maker(9);
  for (int step = 0; step < 4; ++step) {
    maker.range("forward", step * 10000, step * 10000 + 5000);
    for (int at = 500; at < 4500; at += 200)
      maker.kernel("f", step * 10000 + at, static_cast<Index>(1 + step * 2 + at / 200 % 2));
  }
  EXPECT_EQ(kernels_by_range(maker), "forward=80*");
}

TEST(independent_threads_are_not_mixed_up) {
  // The period of the other thread, and how many kernels it launches at a time.
  for (const auto& [period, burst] : {std::pair(130, 1), {1000, 1}, {1100, 5}, {5000, 1}, {7300, 10}}) {
    for (const int own_period : {1000, 5000}) {
      TimelineMaker maker(2);
      int theirs = 0;
      for (int at = 0; at < 100000; at += own_period) {
        maker.range("a", at, at + own_period - 3);
        maker.kernel("own", at + 5);
      }
      for (int at = 317; at < 99000; at += period) {
        for (int kernel = 0; kernel < burst; ++kernel, ++theirs) maker.kernel("other", at + kernel * 10, 1);
      }
      EXPECT_EQ(kernels_by_range(maker), fmt::format("a={} ={}", 100000 / own_period, theirs));
    }
  }
}

TEST(a_thread_with_a_range_of_its_own_keeps_its_work) {
  TimelineMaker maker(2);
  maker.range("wait", 0, 1000);
  maker.range("worker", 10, 990, 1);
  maker.kernel("k", 500, 1);
  EXPECT_EQ(kernels_by_range(maker), "wait=0 worker=1");
}

TEST(ranges_that_never_end_do_not_nest_for_ever) {
  TimelineMaker maker;
  for (int at = 0; at < 2000; ++at) maker.range("leak", at, 5000);
  EXPECT(build_range_tree(maker.make()).nodes.size() < 40);
}

TEST(the_step_is_neither_the_epoch_nor_the_micro_batch) {
  EXPECT_EQ(steps_of(training("epoch", "step", "microbatch")), "step 18 1000");
  EXPECT_EQ(steps_of(training("outer", "", "")), " 18 1000");
  EXPECT_EQ(steps_of(training("", "", "inner")), " 18 1000");
  EXPECT_EQ(steps_of(training("", "", "")), " 18 1000");
  EXPECT_EQ(steps_of(training("epoch", "step", "microbatch"), "ep*"), "epoch 3 6000");
}

TEST(a_range_with_any_name_is_a_step_if_the_kernels_repeat_with_it) {
  TimelineMaker maker = training("outer", "", "inner");
  for (int start = 0; start < 18000; start += 1000) maker.range("middle", start + 1, start + 999);
  EXPECT_EQ(steps_of(maker), "middle 18 1000");
}

TEST(neither_a_name_nor_a_rare_kernel_of_an_optimizer_misleads) {
  TimelineMaker maker = training("epoch of 6 steps", "", "batch");
  for (int start = 0; start < 18000; start += 1000) maker.range("update", start + 1, start + 999);
  EXPECT_EQ(steps_of(maker), "update 18 1000");
  maker = training("", "", "");
  for (int start = 0; start < 18000; start += 3000)
    maker.work("multi_tensor_apply<LpNorm>", start + 930, start + 932, start + 933);
  EXPECT_EQ(steps_of(maker), " 18 1000");
}

TEST(a_thread_on_a_timer_is_no_helper_of_one_long_range) {
  TimelineMaker maker(2);
  maker.range("checkpoint", 100, 60000);
  for (int at = 50; at < 60000; at += 1000) maker.kernel("monitor", at, 1);
  EXPECT_EQ(kernels_by_range(maker), "checkpoint=0 =60");
}

TEST(a_step_lasts_until_its_work_on_the_gpu_has_ended) {
  TimelineMaker maker;
  for (int step = 0; step < 5; ++step) {
    maker.range("step", step * 10, step * 10 + 9);
    maker.work("k", step * 10 + 1, 5 + step * 400, 405 + step * 400);
  }
  EXPECT_EQ(steps_of(maker), "step 5 400");
}

TEST(kernels_that_do_not_repeat_are_no_steps) {
  TimelineMaker maker;
  for (int at = 0; at < 50; ++at) maker.kernel("k" + std::to_string(at), at * 10);
  EXPECT_EQ(steps_of(maker), "none");
}

TEST(warm_up_and_outliers_are_set_apart) {
  Steps steps;
  for (Time now{0}; const int length : {900, 300, 100, 101, 99, 100, 250, 102, 98, 100}) {
    steps.all.push_back({{now, now + length * 1ms}});
    now += length * 1ms;
  }
  const StepStatistics statistics = step_statistics(steps);
  EXPECT_EQ((std::vector{statistics.count, statistics.warm_up, statistics.outlier_count,
                         statistics.outliers[0].first}),
            std::vector<size_t>{10, 2, 1, 6});
  EXPECT_EQ((std::vector{statistics.warm_up_time, statistics.min, statistics.median, statistics.max}),
            std::vector<Time>{1200ms, 98ms, 100ms, 250ms});
}

TEST(the_time_of_ranges_that_never_end_stops_short_of_overflowing) {
  RangeTimes day, sum;
  day.cpu = 24h;
  for (int call = 0; call < 200'000; ++call) sum += day;
  EXPECT_EQ(sum.cpu, never);
}
