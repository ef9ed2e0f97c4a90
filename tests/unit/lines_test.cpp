// From samples of the host to a finding's line, reason and advice.
#include "core/analysis/host/idle_lines.hpp"
#include "tests/unit/summaries.hpp"
#include "tests/unit/timelines.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

using recording::ThreadState;
using Seen = unit::TimelineMaker::Seen;
namespace marks = recording::sample_mark;

constexpr int sampled_steps = 30, sampled_step = 100'000, sample_period = 1'000;

Frame own_line(const std::string& function, uint32_t line) {
  return {function, "/home/a/train.py", line};
}

Frame in_torch(const std::string& file, const std::string& function) {
  return {function, "/env/lib/python3.12/site-packages/torch/" + file, 7};
}

Stack under_loop(uint32_t line, Stack inner = {}) {
  inner.insert(inner.begin(), own_line("<module>", line));
  return inner;
}

// Each step of 100 ms begins with the GPU idle for `gap(step)` us. `look` gives the samples at that many us
// into the gap; afterwards the main thread is at line 99.
Timeline sampled_loop(const std::function<int(int step)>& gap,
                      const std::function<std::vector<Seen>(int step, int at)>& look, Index launcher = 0) {
  unit::TimelineMaker maker(4);
  const std::vector<Seen> busy{Seen{under_loop(99)}};
  for (int step = 0, start = 0; step < sampled_steps; ++step) {
    const int idle = gap(step), end = start + std::max(sampled_step, idle + 60'000);
    maker.range("step", start, end);
    maker.work("gemm", start + std::max(idle - 1, 0), start + idle, end, launcher);
    for (int at = sample_period / 2; start + at < end; at += sample_period) {
      for (const Seen& seen : at < idle ? look(step, at) : busy)
        maker.sample(start + at, sample_period, seen);
    }
    start = end;
  }
  return maker.make();
}

Timeline idle_for_40_ms(const std::vector<Seen>& seen, Index launcher = 0) {
  return sampled_loop([](int) { return 40'000; }, [&](int, int) { return seen; }, launcher);
}

// "sleep train.py:3 in f 40 ms", for each finding.
std::vector<std::string> verdicts_of(const Summary& summary) {
  std::vector<std::string> all;
  for (const Finding& found : summary.findings)
    all.push_back(
        found.reason + " " + (found.where ? frame_text(found.where->frame) : "-") + " " +
        std::to_string(
            std::chrono::round<std::chrono::milliseconds>(found.cost_per_step.value_or(0ns)).count()) +
        " ms");
  return all;
}

void expect_verdict(const std::vector<Timeline>& timelines, const std::vector<std::string>& verdicts,
                    const std::string& words, const ProcessInfo& process = {}) {
  const Summary summary = unit::summary_of(timelines, process);
  EXPECT_EQ(join(verdicts_of(summary), "; "), join(verdicts, "; "));
  ck_assert_msg(has_any(summary.findings[0].text, {words}), "%s", summary.findings[0].text.c_str());
}

// The main thread waits for two workers, which run and wait for a CPU for those tenths of the time.
Timeline with_workers(Seen worker) {
  worker.stack =
      under_loop(5, {in_torch("utils/data/_utils/worker.py", "_worker_loop"),
                     in_torch("utils/data/_utils/fetch.py", "fetch"), own_line("__getitem__", 21)});
  Seen second = worker;
  worker.thread = 2;
  second.thread = 3;
  Timeline timeline =
      idle_for_40_ms({{under_loop(5, {in_torch("utils/data/dataloader.py", "_get_data")}), ThreadState::io},
                      worker,
                      second});
  timeline.threads[2].child = timeline.threads[3].child = 1;
  return timeline;
}

ProcessInfo with_cpus(size_t count) {
  ProcessInfo process;
  process.cpus.resize(count);
  return process;
}

}  // namespace

TEST(only_the_samples_inside_the_gaps_are_charged) {
  const Timeline timeline = idle_for_40_ms({{under_loop(5, {own_line("prepare", 12)})}});
  expect_verdict({timeline}, {"code train.py:12 in prepare 40 ms"},
                 "at train.py:12 in prepare, called from train.py:5 in <module>");
  const auto rows = unit::summary_of({timeline}).steady_totals.get<HostRows>().costliest_first();
  EXPECT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0].second.total + rows[0].second.otherwise, sampled_steps * 40ms);
}

TEST(two_causes_in_one_gap_are_two_findings_that_add_up) {
  expect_verdict({sampled_loop([](int) { return 40'000; },
                               [](int, int at) {
                                 return std::vector{at < 25'000 ? Seen{.stack = under_loop(5),
                                                                       .state = ThreadState::io,
                                                                       .object = "/nfs/log"}
                                                                : Seen{under_loop(6)}};
                               })},
                 {"io train.py:5 in <module> 25 ms", "code train.py:6 in <module> 15 ms"},
                 "waits for storage on /nfs/log");
}

TEST(a_function_whose_time_is_spread_over_its_lines_is_one_finding) {
  expect_verdict(
      {sampled_loop([](int) { return 40'000; },
                    [](int, int at) {
                      return std::vector{Seen{under_loop(
                          5,
                          {own_line("augment", at < 16'000 ? 30 : 31 + static_cast<uint32_t>(at / 2'000))})}};
                    })},
      {"code train.py:30 in augment 40 ms"},
      "at several lines under augment, most of all train.py:30 in augment (40%)");
}

TEST(too_few_samples_name_no_line) {
  expect_verdict({sampled_loop([](int) { return 40'000; },
                               [](int step, int at) {
                                 return std::vector<Seen>(step == 9 && at < 3'000 ? 1 : 0,
                                                          Seen{under_loop(5)});
                               })},
                 {" - 40 ms"}, "Only 3 samples of the host fell into that time, too few");
}

TEST(the_thread_that_holds_the_gil_is_named_and_not_the_one_that_waits) {
  const Seen waiting{under_loop(5), ThreadState::gil};
  Seen holder{{own_line("upload", 70)}, ThreadState::running, 1, marks::holds_gil};
  expect_verdict({idle_for_40_ms({waiting, holder})}, {"gil train.py:70 in upload 40 ms"}, "GIL");
  holder.marks |= marks::collects;
  expect_verdict({idle_for_40_ms({waiting, holder})}, {"garbage-collection train.py:70 in upload 40 ms"},
                 "gc.freeze");
}

TEST(a_helper_with_no_python_is_charged_to_the_thread_that_waits_for_it) {
  const Seen waiting{under_loop(8, {in_torch("autograd/graph.py", "_engine_run_backward")}),
                     ThreadState::lock};
  expect_verdict({idle_for_40_ms({waiting, {{}, ThreadState::running, 1}}, 1)},
                 {"code train.py:8 in <module> 40 ms"}, "backward");
  expect_verdict({idle_for_40_ms({waiting, {{own_line("hook", 44)}, ThreadState::sleep, 1}}, 1)},
                 {"sleep train.py:44 in hook 40 ms"}, "sleeps");
}

TEST(time_without_a_cpu_is_not_blamed_on_the_line_that_it_interrupts) {
  expect_verdict({idle_for_40_ms({{.stack = under_loop(5), .ran = 3, .queued = 7}})},
                 {"cpu-contention - 27 ms", "code train.py:5 in <module> 13 ms"}, "its 2 CPUs", with_cpus(2));
}

TEST(a_loader_is_told_whether_its_workers_are_missing_few_starved_or_blocked) {
  const std::vector<std::string> named{"data-loader train.py:21 in __getitem__ 40 ms"};
  expect_verdict({idle_for_40_ms({{under_loop(
                     5, {in_torch("utils/data/_utils/fetch.py", "fetch"), own_line("__getitem__", 21)})}})},
                 named, "has no workers");
  expect_verdict({with_workers({.stack = {}, .ran = 10})}, named,
                 "Use more workers (num_workers), since the rank has 8 CPUs", with_cpus(8));
  expect_verdict({with_workers({.stack = {}, .ran = 10})}, named,
                 "Its 2 workers are busy all the time, and the rank has only 3 CPUs", with_cpus(3));
  expect_verdict({with_workers({.stack = {}, .ran = 5, .queued = 5})}, named, "more workers would not help",
                 with_cpus(1));
  expect_verdict({with_workers({.stack = {}, .state = ThreadState::io, .object = "/lustre/7.jpg"})}, named,
                 "wait for storage for 100% of the time, as on /lustre/7.jpg");
  expect_verdict({with_workers({.stack = {}, .state = ThreadState::sleep})}, named, "otherwise blocked");
}

TEST(a_stall_is_named_by_what_it_has_beyond_the_other_steps) {
  const Stack saving =
      under_loop(60, {in_torch("serialization.py", "save"), in_torch("serialization.py", "_save")});
  const Summary summary = unit::summary_of(
      {sampled_loop([](int step) { return step % 5 == 4 ? 120'000 : 70'000; },
                    [&](int, int at) { return std::vector{Seen{at < 70'000 ? under_loop(5) : saving}}; })});
  EXPECT_EQ(join(verdicts_of(summary), "; "),
            "code train.py:5 in <module> 70 ms; checkpoint train.py:60 in <module> 10 ms");
  EXPECT(has_any(summary.findings[1].text, {"saves a checkpoint in torch.save, from train.py:60"}));
}

TEST(drift_is_named_by_the_line_that_grows) {
  const Summary summary = unit::summary_of(
      {sampled_loop([](int step) { return 50'000 + step * 1'000; },
                    [](int, int at) { return std::vector{Seen{under_loop(at < 50'000 ? 5 : 6)}}; })});
  EXPECT_EQ(summary.findings[1].kind, "drift");
  EXPECT_EQ(summary.findings[1].where.value_or(Where()).frame.line, 6);
}

TEST(a_rank_that_the_others_wait_for_on_their_hosts_is_a_straggler) {
  const Timeline waiting = idle_for_40_ms(
      {{under_loop(9, {in_torch("distributed/distributed_c10d.py", "barrier")}), ThreadState::lock}});
  const Timeline late = idle_for_40_ms({{under_loop(5)}});
  expect_verdict({waiting, waiting, late, waiting}, {"code train.py:5 in <module> 40 ms"},
                 "Rank 2 (n1) makes the others wait 40.0 ms a step (40%), in torch.distributed.barrier");
  expect_verdict({waiting, waiting}, {"other-ranks train.py:9 in <module> 40 ms"}, "waits for other ranks");
}

TEST(a_native_program_with_only_call_sites_is_told_what_comes_next) {
  unit::TimelineMaker maker;
  for (int start = 0; start < sampled_steps * sampled_step; start += sampled_step) {
    maker.range("step", start, start + sampled_step);
    maker.sample(start + 20'000, 10'000, {});
    maker.sample(start + 39'999, 0,
                 {.stack = {{"main", "/home/a/heat.cu", 52, true}}, .marks = marks::call_site});
    maker.work("gemm", start + 39'999, start + 40'000, start + sampled_step);
  }
  expect_verdict({maker.make()}, {"code heat.cu:52 in main 40 ms"}, "next calls CUDA at heat.cu:52");
}

TEST(the_allocators_calls_are_a_finding_even_without_samples) {
  unit::TimelineMaker maker;
  for (int start = 0; start < sampled_steps * sampled_step; start += sampled_step) {
    maker.range("step", start, start + sampled_step);
    maker.call("cudaMalloc", start + 500, start + 20'500);
    maker.work("gemm", start + 20'999, start + 21'000, start + sampled_step);
  }
  expect_verdict({maker.make()}, {"allocator - 20 ms"}, "1 call a step such as cudaMalloc");
}

// The first wait of a step is for all of its work and has nearly all the samples, but the many short ones
// cost more.
TEST(synchronisations_are_named_by_what_they_cost_and_not_by_how_long_they_wait) {
  unit::TimelineMaker maker;
  for (int step = 0, start = 0; step < sampled_steps; ++step) {
    const int first = start;
    for (int kernel = 0; kernel <= 50; ++kernel) {
      const int length = kernel == 0 ? 50'000 : 300;
      maker.work("sum", start + 199, start + 200, start + 200 + length);
      maker.call("cudaDeviceSynchronize", start + 201, start + 200 + length);
      for (int at = (start + 201 + sample_period - 1) / sample_period * sample_period;
           at < start + 200 + length; at += sample_period)
        maker.sample(at, sample_period, {under_loop(kernel == 0 ? 5 : 6)});
      start += 200 + length;
    }
    maker.range("step", first, start + 37);
    start += 37;
  }
  expect_verdict({maker.make()}, {"synchronisation train.py:6 in <module> 10 ms"},
                 "waits for the GPU to finish in 51 calls a step");
}

TEST(a_thread_that_launches_only_on_the_side_is_not_blamed_for_the_gaps_that_it_ends) {
  unit::TimelineMaker maker(2);
  for (int start = 0; start < sampled_steps * sampled_step; start += sampled_step) {
    maker.range("step", start, start + sampled_step);
    maker.work("monitor", start + 29'999, start + 30'000, start + 30'020, 1);
    maker.work("gemm", start + 39'999, start + 40'000, start + sampled_step);
    for (int at = start; at < start + sampled_step; at += sample_period) {
      maker.sample(at, sample_period, {under_loop(5)});
      maker.sample(at, sample_period, {{own_line("monitor", 64)}, ThreadState::sleep, 1});
    }
  }
  expect_verdict({maker.make()}, {"code train.py:5 in <module> 30 ms", "code train.py:5 in <module> 10 ms"},
                 "runs code");
}

TEST(a_pool_that_waits_for_its_next_task_is_not_blamed) {
  const Seen idle{
      {{"_worker", "/usr/lib/python3.11/concurrent/futures/thread.py", 81}}, ThreadState::lock, 1};
  expect_verdict({idle_for_40_ms({{under_loop(5)}, idle}, 1)}, {"code train.py:5 in <module> 40 ms"},
                 "runs code");
}

TEST(a_late_host_is_named_by_what_its_peers_do_not_do) {
  const auto rank = [](const Seen& second) {
    return sampled_loop([](int) { return 40'000; },
                        [&](int, int at) { return std::vector{at < 25'000 ? Seen{under_loop(4)} : second}; });
  };
  const Timeline waiting = rank({under_loop(9), ThreadState::lock});
  expect_verdict({waiting, rank({under_loop(5)}), waiting},
                 {"code train.py:4 in <module> 25 ms", "code train.py:5 in <module> 15 ms"}, "On ranks 0-2");
}

TEST(rare_stalls_at_another_line_keep_a_finding_that_names_both_of_their_causes) {
  const auto stalls = [](int step) { return step == 7 || step == 11 || step == 18 || step == 27; };
  const Summary summary = unit::summary_of(
      {sampled_loop([&](int step) { return stalls(step) ? 140'000 : 40'000; },
                    [](int, int at) {
                      return std::vector{at < 40'000    ? Seen{under_loop(5), ThreadState::sleep}
                                         : at < 100'000 ? Seen{under_loop(6), ThreadState::sleep}
                                                        : Seen{under_loop(7), ThreadState::child}};
                    })});
  EXPECT_EQ(join(verdicts_of(summary), "; "),
            "sleep train.py:5 in <module> 40 ms; sleep train.py:6 in <module> 13 ms");
  EXPECT_HAS(summary.findings[1].text, "For 40% it runs another program and waits for it, at train.py:7");
}
