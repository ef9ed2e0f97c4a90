// Time does not pass in these tests. A process is launched in the past instead, far from any window's edge.
#include "core/collector/window_gate.hpp"

#include <random>

#include "tests/unit/recorded.hpp"

namespace window_gate_test {

using namespace gpu_profile;
using unit::add_call;
using Calls = std::vector<uint32_t>;
using Lines = std::vector<std::string>;

Session session_of(const Fields& options, Time age) {
  Session session;
  session.token = make_token();
  session.options = options;
  session.launched_wall = wall_now() - age;
  return session;
}

// It has no agent, so its own plan is the schedule.
struct Process {
  explicit Process(const Fields& options, Time age = 0s) : session(session_of(options, age)) {
    program_triggers = settings.start.by_program() ? &triggers : nullptr;
    recorder.open();
  }

  // One round of a collector whose sources obey at once. Returns whether it traces.
  bool round() {
    const bool tracing = gate.wants_tracing();
    gate.follow(tracing);
    recorder.whole_until(ticks_now());
    recorder.write();
    gate.after_writing();
    recorder.write();
    return tracing;
  }

  const Session session;
  const Settings settings = parse_settings(session.options);
  ProgramTriggers triggers{settings};
  AgentLink agent{session};
  unit::RecordedFile file;
  Recorder recorder{settings, [this] { return file.create(); }};
  WindowGate gate{settings, agent, recorder};
};

TEST(by_default_the_gate_is_open_from_the_launch) {
  Process process(Fields{});
  EXPECT(process.round() && process.round());
  EXPECT(!process.gate.is_waiting() && !process.gate.expects_more() && !process.gate.is_done());
  EXPECT_EQ(process.file.facts(), Lines{"tracing.began="});
}

TEST(the_gate_is_shut_before_a_delayed_window) {
  Process process(Fields{{"start", "3600s"}});
  EXPECT(!process.round());
  EXPECT(process.gate.is_waiting() && process.gate.expects_more() && !process.recorder.looks_back());
  EXPECT_EQ(process.file.facts(), Lines{});
}

TEST(the_gate_opens_a_lead_in_before_its_window) {
  Process process(Fields{{"start", "3600s"}}, 1h - lead_in * 9 / 10);
  EXPECT(process.round() && !process.gate.is_waiting());
}

TEST(the_gate_is_done_once_its_last_window_is_whole) {
  Process process(Fields{{"stop", "60s"}}, 1h);
  EXPECT(!process.round());
  EXPECT_EQ(process.file.facts(), Lines{"whole="});
  EXPECT(!process.gate.is_done());
  while (!process.gate.is_done()) EXPECT(!process.round());
  EXPECT_EQ(process.file.facts(), Lines{"whole="});
}

TEST(the_gate_follows_repeated_windows) {
  // They are open from 10 to 20 minutes, from 30 to 40, and so on.
  const Fields options{{"start", "600s"}, {"stop", "600s"}, {"windows", "3"}};
  for (const auto& [age, traces] :
       {std::pair{5min, false}, {15min, true}, {25min, false}, {55min, true}, {75min, false}}) {
    Process process(options, age);
    EXPECT(process.round() == traces);
    EXPECT(process.gate.is_waiting() == (age < 10min));
  }
}

TEST(a_window_that_fills_the_recording_is_closed) {
  Process process(Fields{{"max-size", "64K"}});
  EXPECT(process.round());
  // Random ids do not compress.
  std::mt19937 random;
  for (int call = 0; call < 30000; ++call) add_call(process.recorder, static_cast<uint32_t>(random()));
  EXPECT(process.round());
  EXPECT_EQ(process.file.facts().at(1), "full=1");
  EXPECT(!process.round());
}

TEST(before_a_sudden_start_events_go_into_the_look_back_and_are_written_when_it_comes) {
  Process process(Fields{{"start", "nvtx:go"}});
  EXPECT(process.round() && process.recorder.looks_back() && process.gate.is_waiting());
  add_call(process.recorder, 1);
  process.round();
  EXPECT_EQ(process.file.calls(), Calls{});

  process.triggers.range_began("other", 1, ticks_now());
  EXPECT(process.round() && process.gate.is_waiting());
  process.triggers.range_began("go", 2, ticks_now());
  add_call(process.recorder, 2);
  EXPECT(process.round() && !process.recorder.looks_back() && !process.gate.is_waiting());
  EXPECT_EQ(process.file.calls(), Calls{1, 2});
  EXPECT_EQ(process.file.facts(), Lines{"trigger.start=1", "tracing.began="});
}

TEST(a_start_that_can_be_foreseen_is_traced_only_when_it_is_near) {
  Process process(Fields{{"start", "nvtx:step100"}});
  process.triggers.range_began("step1", 1, ticks_now());
  EXPECT(!process.round());
  process.triggers.range_began("step98", 2, ticks_now());
  EXPECT(process.round() && process.gate.is_waiting());
  process.triggers.range_began("step100", 3, ticks_now());
  EXPECT(process.round() && !process.gate.is_waiting());
}

TEST(a_process_that_ends_while_it_waits_writes_its_look_back) {
  Process process(Fields{{"start", "nvtx:go"}});
  process.round();
  add_call(process.recorder, 1);
  process.round();
  process.gate.end_with_process(true);
  EXPECT_EQ(process.file.calls(), Calls{1});
}

}  // namespace window_gate_test
