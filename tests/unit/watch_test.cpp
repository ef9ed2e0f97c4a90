// The alerts and the history of a watched job, on modelled pulses.
#include "core/report/live_text.hpp"
#include "tests/unit/told_alerts.hpp"

namespace watch_test {

using namespace told_alerts;

TEST(seeded_runs_get_the_right_alerts) {
  const std::string table = run_alert_trials(4, 1, 400) + run_alert_trials(1, 7, 400);
  EXPECT_EQ(table.find("seed"), std::string::npos);
  EXPECT_HAS(table, "| none | 2 | 2 |");
  EXPECT_HAS(table, "| a rank hangs | 1 | 1 |");
}

TEST(a_slowdown_is_told_once_with_its_line_and_so_is_its_end) {
  WatchedJob job(2);
  job.steps(199, usual);
  job.steps(100, {60ms, 40ms, 50ms});
  EXPECT_EQ(kinds_told(job), "slowdown");
  const Alert alert = job.told[0].alert;
  EXPECT_EQ(
      alert.text,
      "Steps have become 50% slower since step 200: they take 150 ms, and took 100 ms. The host spends the "
      "added time at data.py:88 in tokenize.");
  EXPECT(alert.ranks.empty() && alert.where && alert.where->frame.line == 88);
  EXPECT_EQ(alert.since, 199 * 100ms);
  EXPECT(job.told[0].step < 230);
  EXPECT_EQ(job.windows_wanted, std::vector<Time>{2s});
  EXPECT_HAS(run_status_text(job.watch()),
             "the latest take 150 ms, 6.7 a second, 50% longer than the usual 100 ms");
  job.steps(100, usual);
  EXPECT_EQ(kinds_told(job), "slowdown -slowdown");
  EXPECT_HAS(alert_log_text(job.told[1].alert), "steps take 100 ms again");
  // The first slow steps are no stalls.
  EXPECT(job.watch().stalls.empty());
}

TEST(a_further_slowdown_is_told_and_one_of_the_gpu_names_no_line) {
  WatchedJob job(1);
  job.steps(100, usual);
  job.steps(100, {60ms, 60ms});
  job.steps(40, {60ms, 120ms});
  EXPECT_EQ(kinds_told(job), "slowdown slowdown");
  EXPECT_HAS(job.told[0].alert.text, "The host waits 20.0 ms longer for the GPU.");
  EXPECT(!job.told[0].alert.where);
  EXPECT_HAS(job.told[1].alert.text, "another 50% slower since step 201");
}

TEST(five_percent_and_a_short_burst_are_no_slowdown) {
  WatchedJob job(1);
  job.steps(100, usual);
  job.steps(12, {200ms, 40ms});
  job.steps(200, {65ms, 40ms});
  EXPECT_EQ(kinds_told(job), "");
}

TEST(a_rank_that_slows_is_named_in_the_slowdown_and_as_a_straggler) {
  WatchedJob job(4, {}, 2);
  job.steps(100, usual);
  job.steps(100, {60ms, 40ms, 50ms, 3});
  EXPECT_EQ(kinds_told(job), "slowdown straggler");
  EXPECT_HAS(job.told[0].alert.text, "Rank 3 (n2, GPU 0) spends the added time at data.py:88 in tokenize.");
  const Alert alert = job.told[1].alert;
  EXPECT_HAS(
      alert.text,
      "Rank 3 (n2, GPU 0) keeps entering its collectives 50.0 ms after the other ranks, in steps of 150 ms.");
  EXPECT(alert.ranks == std::vector{Rank{3}} && alert.where && alert.where->frame.line == 88);
  EXPECT_EQ(alert.gpus, std::vector<std::string>{"GPU-3"});
  job.steps(100, usual);
  EXPECT_EQ(kinds_told(job), "slowdown straggler -slowdown -straggler");
}

TEST(a_pipeline_stage_that_was_always_late_is_no_straggler) {
  for (const bool has_peers : {false, true}) {
    WatchedJob job(2);
    for (WatchedJob::ModelledRank& rank : job.ranks) rank.pulse.vitals.has_peers = has_peers;
    job.steps(100, {60ms, 40ms, 50ms, 0});
    EXPECT_EQ(kinds_told(job), has_peers ? "" : "straggler");
  }
}

TEST(a_rank_that_is_late_because_it_waits_for_its_gpu_is_no_straggler) {
  WatchedJob job(2);
  for (int step = 0; step < 100; ++step) {
    job.ranks[0].step.waited += 100ms;
    job.step({60ms, 0ms, 50ms, 0, 5000});
  }
  EXPECT_EQ(kinds_told(job), "");
}

TEST(what_tracing_costs_and_leaves_behind_is_no_slowdown_and_is_measured) {
  WatchedJob job(1);
  job.steps(100, {.host = 60ms, .gpu = 40ms, .launches = 3000});
  job.steps(100, {.host = 90ms, .gpu = 40ms, .launches = 3000, .is_traced = true});
  job.steps(200, {.host = 72ms, .gpu = 40ms, .launches = 3000});
  EXPECT_EQ(kinds_told(job), "");
  EXPECT_EQ(std::lround(job.watch().left_by_tracing.value_or(0) * 100), 112);
  job.steps(40, {.host = 72ms, .gpu = 60ms, .launches = 3000});
  EXPECT_EQ(kinds_told(job), "slowdown");
}

TEST(a_host_that_runs_ahead_of_its_gpu_at_first_has_not_slowed) {
  WatchedJob job(1, patient_for(5s));
  tell_steps_by(job, StepSign::graphs);
  job.steps(1000, {.host = 10us, .gpu = 0ms, .launches = 1});
  job.ranks[0].pulse.vitals.graphs_queued = 2000;
  job.steps(1000, {.host = 10ms, .gpu = 0ms, .launches = 1});
  EXPECT_EQ(job.watch().usual_length, 10ms);
  job.run(10s, waiting_for_gpu());
  EXPECT_EQ(kinds_told(job), "");
  EXPECT_EQ(job.watch().state, RunState::unknown);
}

TEST(the_shorter_steps_of_an_evaluation_do_not_become_the_usual_ones) {
  WatchedJob job(1);
  tell_steps_by(job, StepSign::collectives);
  job.steps(100, usual);
  job.steps(600, {.host = 20ms, .gpu = 10ms, .launches = 300});
  job.steps(100, usual);
  EXPECT_EQ(kinds_told(job), "");
}

TEST(a_hang_names_the_rank_that_did_not_enter_and_ends_when_the_job_goes_on) {
  WatchedJob job(4, patient_for(5s));
  job.steps(12, usual);
  job.enter_without(1);
  job.run(4900ms, 1, locked_at("upload", 112), waiting_for_gpu());
  EXPECT_EQ(kinds_told(job), "");
  job.run(60s, 1, locked_at("upload", 112), waiting_for_gpu());
  EXPECT_EQ(kinds_told(job), "hang");
  EXPECT_EQ(
      alert_log_text(job.told[0].alert),
      "gpu-profile: alert at 6.50 s: hang: The job has made no progress for 5.05 s. Ranks 0,2-3 (n1, n3, n4) "
      "entered ncclAllReduce (call 13 of its communicator); rank 1 (n2, GPU 0) did not. Rank 1 is at "
      "train.py:112 in upload, waiting for a lock. Ranks 0,2-3 wait at train.py:64 in step.\n"
      "  rank 1:\n      /home/u/train.py:200 in <module>\n    > /home/u/train.py:112 in upload\n"
      "  ranks 0,2-3:\n      /home/u/train.py:200 in <module>\n      /home/u/train.py:64 in step\n");
  EXPECT_EQ(job.watch().state, RunState::hung);
  job.steps(30, usual);
  EXPECT_EQ(kinds_told(job), "hang -hang");
  EXPECT_EQ(job.watch().state, RunState::running);
}

TEST(a_hang_takes_a_minute_or_ten_steps_and_comes_before_the_watchdog) {
  for (const auto& [step, patience] : {std::pair<Time, Time>{100ms, 60s}, {9s, 90s}, {100s, 8min}}) {
    WatchedJob job(2);
    job.steps(5, {step / 2, step / 2});
    job.enter_without(1);
    job.run(patience - 1s, 1, locked_at("upload", 112), waiting_for_gpu());
    EXPECT_EQ(kinds_told(job), "");
    job.run(2s, 1, locked_at("upload", 112), waiting_for_gpu());
    EXPECT_EQ(kinds_told(job), "hang");
  }
}

TEST(a_rank_that_has_ended_or_is_stopped_is_named_and_none_if_all_wait) {
  const auto text_after = [](const Doing& doing, bool ends, int missing) {
    WatchedJob job(2, patient_for(2s));
    job.steps(12, usual);
    if (ends) job.run(500ms, launching()), job.end_rank(1);
    job.enter_without(missing);
    job.run(8s, 1, doing, waiting_for_gpu());
    EXPECT_EQ(kinds_told(job), "hang");
    EXPECT_EQ(job.told[0].alert.ranks.size(), missing == 1 ? 1 : 0);
    return job.told[0].alert.text;
  };
  EXPECT_HAS(text_after(launching(), true, 1), "Rank 1 has ended.");
  EXPECT_HAS(text_after({{}, Motion::stopped}, false, 1), "Rank 1 (n2, GPU 0) has been stopped by a signal.");
  EXPECT_HAS(text_after(waiting_for_gpu(), false, -1), "All ranks wait for their GPUs or for each other.");
}

TEST(ranks_in_different_collectives_are_told_apart) {
  WatchedJob job(3, patient_for(2s));
  job.steps(12, usual);
  job.enter_without(-1);
  job.ranks[2].pulse.vitals.entered[0].call = "ncclBroadcast";
  job.run(4s, waiting_for_gpu());
  EXPECT_HAS(job.told.at(0).alert.text,
             "As call 13 of their communicator, ranks 0-1 (n1, n2) called ncclAllReduce, and rank 2 (n3, GPU "
             "0) called ncclBroadcast.");
  EXPECT(job.told[0].alert.ranks == std::vector{Rank{2}});
}

TEST(start_up_checkpoints_evaluation_and_idle_servers_are_no_hang) {
  const auto state_after = [](int steps, StepSign sign, const Doing& first, const Doing& others) {
    WatchedJob job(2, patient_for(2s));
    tell_steps_by(job, sign);
    job.run(1s, launching());
    job.steps(steps, usual);
    if (others.waits_for_gpu) job.enter_without(0);
    job.run(20s, 0, first, others);
    EXPECT_EQ(kinds_told(job), "");
    return job.watch().state;
  };
  const Doing waits = waiting_for_gpu();
  EXPECT_EQ(state_after(0, StepSign::none, locked_at("download", 5), waits), RunState::starting);
  EXPECT_EQ(state_after(12, StepSign::optimizer, saving(), waits), RunState::paused);
  EXPECT_EQ(state_after(12, StepSign::optimizer, locked_at("save_checkpoint", 9), waits), RunState::paused);
  EXPECT_EQ(state_after(12, StepSign::optimizer, launching(), waits), RunState::running);
  EXPECT_EQ(state_after(12, StepSign::optimizer, running_at("evaluate", 9), waits), RunState::paused);
  Doing listens = locked_at("serve", 9);
  listens.state = recording::ThreadState::io;
  listens.object = "socket";
  EXPECT_EQ(state_after(12, StepSign::range, listens, listens), RunState::idle);
}

TEST(a_checkpoint_that_writes_nothing_is_a_hang_before_the_watchdog) {
  WatchedJob job(2);
  job.steps(12, usual);
  job.enter_without(0);
  Doing stuck = saving();
  stuck.writes = false;
  job.run(9min, 0, stuck, waiting_for_gpu());
  EXPECT_EQ(kinds_told(job), "hang");
  EXPECT_HAS(job.told[0].alert.text, "in torch.save, waiting for I/O on /scratch/model.pt");
}

TEST(without_a_sign_of_progress_the_state_is_unknown) {
  WatchedJob job(1, patient_for(2s));
  job.ranks[0].pulse.vitals.sees_launches = false;
  job.steps(12, usual);
  job.run(20s, {{}, Motion::spinning});
  EXPECT_EQ(kinds_told(job), "");
  EXPECT_EQ(job.watch().state, RunState::unknown);
}

void hold(WatchedJob& job, double gigabytes) {
  const auto bytes = static_cast<uint64_t>(gigabytes * 1e9);
  for (WatchedJob::ModelledRank& rank : job.ranks) {
    rank.pulse.vitals.allocator = {bytes, bytes + 10'000'000'000, bytes + 10'000'000'000};
    rank.pulse.vitals.gpus[0].used_bytes = bytes + 10'000'000'000;
    rank.pulse.vitals.gpus[0].total_bytes = 80'000'000'000;
  }
}

TEST(memory_that_will_run_out_is_told_with_most_of_the_time_left) {
  for (const int every : {1, 50}) {
    WatchedJob job(2);
    for (int step = 0; step < 1500 && job.told.empty(); ++step) {
      hold(job, 10 + 0.025 * (step - step % every));
      job.step(usual);
    }
    EXPECT_EQ(kinds_told(job), "memory");
    EXPECT(job.told[0].step < 1200);
    EXPECT_HAS(job.told[0].alert.text, "Ranks 0-1 (n1, n2) will run out of GPU memory in about ");
    if (every == 1) EXPECT_HAS(job.told[0].alert.text, "PyTorch's tensors grow by 25.0 MB a step");
    hold(job, 10);
    job.steps(20, usual);
    EXPECT_EQ(kinds_told(job), "memory -memory");
  }
}

TEST(memory_that_grows_a_little_or_at_one_time_is_no_alert) {
  WatchedJob job(1);
  for (int step = 0; step < 1000; ++step) {
    hold(job, 10 + 0.01 * (step % 300) + (step > 500 ? 40 : 0));
    job.step(usual);
  }
  EXPECT_EQ(kinds_told(job), "");
}

TEST(a_hot_gpu_and_new_memory_errors_are_alerts_and_the_power_cap_is_none) {
  WatchedJob job(2);
  const auto gpu = [&]() -> GpuState& { return job.ranks[1].pulse.vitals.gpus[0]; };
  gpu().sm_clock_mhz = 900;
  gpu().max_sm_clock_mhz = 1980;
  gpu().uncorrected_errors = 3;
  gpu().throttling = recording::throttled_by::power;
  job.steps(60, usual);
  EXPECT_EQ(kinds_told(job), "");
  gpu().throttling = recording::throttled_by::heat;
  job.steps(60, usual);
  EXPECT_HAS(job.told.at(0).alert.text,
             "GPU 0 of n2, which rank 1 uses, is slowed down by heat, to 900 of 1,980 MHz.");
  gpu().throttling = 0;
  job.steps(60, usual);
  gpu().uncorrected_errors = 4;
  job.steps(60, usual);
  EXPECT_EQ(kinds_told(job), "hardware -hardware hardware");
  EXPECT_HAS(job.told[2].alert.text, "has had 1 memory error that it could not correct");
}

TEST(stalls_are_summed_by_the_line_of_the_rank_that_the_others_wait_for) {
  WatchedJob job(3);
  for (int round = 0; round < 4; ++round) {
    job.steps(19, usual);
    job.enter_without(2);
    job.run(800ms, 2, saving(), waiting_for_gpu());
    job.step(usual);
  }
  job.steps(30, usual);
  const RunWatch watch = job.watch();
  EXPECT_EQ(watch.stalls.size(), 1);
  const WatchedStalls& stalls = watch.stalls[0];
  EXPECT(stalls.count == 4 && stalls.lost == 3200ms && stalls.first_step == 20 && stalls.last_step == 80);
  EXPECT(stalls.ranks == std::vector{Rank{2}} && stalls.stack.python.at(1).line == 141);
  EXPECT_EQ(kinds_told(job), "");
}

TEST(the_history_of_a_million_steps_is_bounded_and_loses_no_time) {
  StepHistory history;
  Time end{0};
  for (uint64_t number = 1; number <= 1'000'000; ++number) {
    const Time length = number == 12345 ? 9s : 10ms;
    history.add({.number = number, .end = end += length, .length = length});
  }
  const std::vector<StepStretch> stretches = history.stretches();
  EXPECT(stretches.size() <= 2048 && stretches.end()[-1000].count == 1);
  uint64_t next = 1;
  Time sum{0};
  for (const StepStretch& stretch : stretches) {
    EXPECT(stretch.first == next && stretch.start == sum);
    EXPECT((stretch.longest == 9s) == (next <= 12345 && next + stretch.count > 12345));
    next += stretch.count;
    sum += stretch.length;
  }
  EXPECT(next == 1'000'001 && sum == end);
}

}  // namespace watch_test
