// What looks like a fault to the watch and is none, and the faults that look harmless.
#include "tests/unit/told_alerts.hpp"

namespace false_alarms_test {

using namespace told_alerts;

Doing getting_from_queue() {
  Doing doing = locked_at("next_item", 9);
  doing.stack.push_back({"get", "/usr/lib/python3.12/queue.py", 171});
  doing.stack.push_back({"wait", "/usr/lib/python3.12/threading.py", 355});
  return doing;
}

TEST(stacks_that_are_taken_just_after_a_pause_has_ended_are_no_hang) {
  WatchedJob job(2, patient_for(2s));
  job.steps(10, usual);
  job.run(1750ms, saving());
  // The news still tells of the pause when the stacks show all ranks in their next step.
  job.run(250ms, waiting_for_gpu());
  job.steps(30, usual);
  EXPECT_EQ(kinds_told(job), "");
  EXPECT_EQ(job.watch().state, RunState::running);
}

TEST(a_long_task_that_blocks_for_a_moment_is_no_hang_unless_it_stays_blocked) {
  for (const bool goes_on : {true, false}) {
    WatchedJob job(2);
    job.steps(10, usual);
    job.enter_without(0);
    job.run(74s, 0, running_at("score", 30), waiting_for_gpu());
    job.run(3s, 0, locked_at("score", 31), waiting_for_gpu());
    job.run(16s, 0, goes_on ? running_at("score", 30) : locked_at("score", 31), waiting_for_gpu());
    EXPECT_EQ(kinds_told(job), goes_on ? "" : "hang");
  }
}

TEST(a_rank_at_an_empty_queue_is_idle_only_if_the_others_wait_to_be_handed_work) {
  const auto state_with = [](const char* call, const char* step) {
    Settings settings = patient_for(2s);
    settings.step = step;
    WatchedJob job(2, settings);
    tell_steps_by(job, StepSign::collectives);
    job.steps(12, usual);
    job.enter_without(0);
    job.ranks[1].pulse.vitals.entered[0].call = call;
    job.run(5s, 0, getting_from_queue(), waiting_for_gpu());
    EXPECT(job.told.empty() || job.told[0].alert.ranks == std::vector{Rank{0}});
    return job.watch().state;
  };
  EXPECT_EQ(state_with("ncclAllReduce", ""), RunState::hung);
  EXPECT_EQ(state_with("ncclReduceScatter", ""), RunState::hung);
  EXPECT_EQ(state_with("ncclBroadcast", ""), RunState::idle);
  EXPECT_EQ(state_with("ncclAllReduce", "none"), RunState::idle);
}

TEST(a_job_that_never_shows_a_step_does_not_start_up_for_ever) {
  WatchedJob job(1);
  tell_steps_by(job, StepSign::none);
  job.run(31min, launching());
  job.run(2min, locked_at("solve", 9));
  EXPECT_EQ(kinds_told(job), "");
  EXPECT_EQ(job.watch().state, RunState::unknown);
}

TEST(a_server_that_gets_fewer_requests_has_not_slowed) {
  const auto told_with = [](StepSign sign, const Doing& between, Time gap) {
    WatchedJob job(1);
    tell_steps_by(job, sign);
    job.steps(100, usual);
    for (int step = 0; step < 60; ++step) {
      job.run(gap, between);
      job.step(usual);
    }
    job.steps(60, usual);
    EXPECT_EQ(job.watch().slowdowns.size(), job.told.size() / 2);
    EXPECT_EQ(job.windows_wanted.size(), job.told.size() / 2);
    return kinds_told(job);
  };
  EXPECT_EQ(told_with(StepSign::range, getting_from_queue(), 400ms), "");
  EXPECT_EQ(told_with(StepSign::range, getting_from_queue(), 40ms), "slowdown -slowdown");
  EXPECT_EQ(told_with(StepSign::range, running_at("tokenize", 9), 400ms), "slowdown -slowdown");
  EXPECT_EQ(told_with(StepSign::optimizer, getting_from_queue(), 400ms), "slowdown -slowdown");
}

TEST(one_of_two_independent_ranks_that_slows_is_named) {
  JobMonitor job({}, {"n1"});
  for (const Time now : {1s, 2s, 3s}) {
    WatchNews news;
    for (const int rank : {0, 1}) {
      const Pace before{100ms}, after{rank == 1 ? 150ms : 100ms};
      MemberState state{.at = now, .vitals = {.progressed = now}, .pace = after, .usual = before};
      if (rank == 1) state.spells = {{200, 500ms, before, after}};
      news.processes.push_back(
          {{0, 100 + rank}, encode_fields({{"RANK", std::to_string(rank)}, {"worked", "1"}}), state});
    }
    job.add(news, now);
    job.follow(now);
  }
  const std::vector<Alert> alerts = job.take_alerts();
  EXPECT(alerts.size() == 1 && alerts[0].ranks == std::vector{Rank{1}});
  EXPECT_HAS(alerts[0].text, "and took 100 ms. Only rank 1 (n1) has slowed.");
}

TEST(a_single_rank_that_waits_for_ever_is_said_to_wait_for_its_gpu) {
  WatchedJob job(1, patient_for(2s));
  job.steps(12, usual);
  job.run(4s, waiting_for_gpu());
  EXPECT_EQ(job.told.at(0).alert.standstill,
            "The work on its GPU does not finish. Rank 0 waits at train.py:64 in step.");
}

TEST(a_slowdown_after_a_window_is_not_put_down_to_tracing_in_a_job_of_few_launches) {
  WatchedJob job(1);
  job.steps(100, {.host = 60ms, .gpu = 40ms, .launches = 50});
  job.steps(10, {.host = 60ms, .gpu = 40ms, .launches = 50, .is_traced = true});
  job.steps(100, {.host = 60ms, .gpu = 40ms, .delay = 25ms, .launches = 50});
  EXPECT_EQ(kinds_told(job), "slowdown");
  EXPECT_HAS(job.told[0].alert.text, "24% slower");
  EXPECT_EQ(std::lround(job.watch().left_by_tracing.value_or(0) * 1000), 1005);
}

TEST(the_errors_of_a_gpu_that_is_also_hot_are_an_alert_of_their_own) {
  WatchedJob job(1);
  const auto gpu = [&]() -> GpuState& { return job.ranks[0].pulse.vitals.gpus[0]; };
  gpu().uncorrected_errors = 0;
  gpu().throttling = recording::throttled_by::heat;
  job.steps(60, usual);
  gpu().uncorrected_errors = 2;
  job.steps(20, usual);
  gpu().throttling = 0;
  job.steps(80, usual);
  EXPECT_EQ(kinds_told(job), "hardware hardware -hardware");
  EXPECT_HAS(job.told[1].alert.text, "has had 2 memory errors");
  EXPECT_EQ(job.told[2].alert.end_text, "Rank 0 (n1, GPU 0) is no longer slowed down.");
}

}  // namespace false_alarms_test
