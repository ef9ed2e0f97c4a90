#include "core/analysis/stacks_now/process_stack.hpp"
#include "core/model/wire.hpp"
#include "core/report/stacks_now.hpp"
#include "core/session/typed_path.hpp"
#include "tests/unit/unit.hpp"

using namespace gpu_profile;

namespace {

ThreadNow python_thread(recording::ThreadState state, std::vector<KeptFrame> frames, bool has_gil = false) {
  return {1,  "python",         true, true, state, has_gil ? recording::sample_mark::holds_gil : uint8_t{0},
          "", std::move(frames)};
}

ProcessLook look_of(std::vector<ThreadNow> threads, const std::string& run_mark = "1") {
  return {{std::move(threads), 0, {}}, {{1, run_mark}}};
}

// The looks go through their encoding, as a collector's do.
JobStacks node_with(int node, const std::vector<ProcessLook>& looks, Fields identity = {}) {
  std::string encoded;
  for (const ProcessLook& look : looks) encoded += encode_look(look);
  if (identity.empty()) identity = {{"RANK", std::to_string(node)}};
  JobStacks job;
  job.nodes[node] = "n" + std::to_string(node);
  job.add(group_of_process({node, 100 + node, identity}, decode_looks(encoded), [](const ThreadNow& thread) {
    Stack stack;
    for (const KeptFrame& frame : thread.python) stack.push_back({frame.function, frame.file, frame.line});
    return stack;
  }));
  return job;
}

JobStacks job_with(const std::vector<std::vector<ProcessLook>>& ranks) {
  JobStacks job;
  for (int node = 0; const auto& looks : ranks) job.add(node_with(node++, looks));
  job.conclude({});
  return job;
}

std::vector<int> first_ranks(const JobStacks& job) {
  std::vector<int> ranks;
  for (const StackGroup& group : job.groups)
    ranks.push_back(number(group.members[0].rank.value_or(Rank{-1})));
  return ranks;
}

using LookedState = recording::ThreadState;

std::vector<ProcessLook> staying_at(LookedState state, uint32_t line, bool runs, bool has_gil = false) {
  const ThreadNow thread = python_thread(state, {{"step", "/w/train.py", line}}, has_gil);
  return {look_of({thread}), look_of({thread}, runs ? "2" : "1")};
}

std::vector<ProcessLook> moving_from(uint32_t line) {
  return {look_of({python_thread(LookedState::running, {{"step", "/w/train.py", line + 1}}, true)}),
          look_of({python_thread(LookedState::running, {{"step", "/w/train.py", line}}, true)}, "2")};
}

const KeptFrame backward_frame{"_engine_run_backward", "/v/site-packages/torch/autograd/graph.py", 800};

}  // namespace

TEST(a_blocked_rank_comes_before_one_that_spins_in_a_call_with_no_frame) {
  const JobStacks job =
      job_with({staying_at(LookedState::running, 5, true), staying_at(LookedState::lock, 9, false)});
  EXPECT_EQ(first_ranks(job), std::vector{1, 0});
  EXPECT_EQ(job.groups[1].motion, Motion::spinning);
}

TEST(a_rank_that_spins_with_the_gil_is_not_waiting) {
  const JobStacks job =
      job_with({staying_at(LookedState::running, 5, true), staying_at(LookedState::running, 9, true, true)});
  EXPECT_EQ(first_ranks(job), std::vector{1, 0});
}

TEST(ranks_at_different_lines_do_not_bury_a_stuck_one) {
  const auto stuck = staying_at(LookedState::sleep, 9, true);
  EXPECT_EQ(first_ranks(job_with({moving_from(1), moving_from(3), stuck, stuck, moving_from(5)}))[0], 2);
}

TEST(the_few_that_move_or_the_few_that_wait_come_first) {
  const auto waits = staying_at(LookedState::running, 5, true);
  EXPECT_EQ(first_ranks(job_with({waits, waits, moving_from(1)})), std::vector{2, 0});
  EXPECT_EQ(first_ranks(job_with({moving_from(1), moving_from(1), waits})), std::vector{2, 0});
}

TEST(a_rank_in_backward_waits_unless_autograd_is_stuck_in_a_hook) {
  const ThreadNow main = python_thread(LookedState::lock, {{"step", "/w/train.py", 5}, backward_frame});
  const ThreadNow hook{
      2, "pt_autograd_0", false, true, LookedState::lock, 0, "", {{"hook", "/w/train.py", 70}}};
  const JobStacks job =
      job_with({{look_of({main}), look_of({main})}, {look_of({main, hook}), look_of({main, hook})}});
  const std::string text = job_stacks_text("7.0", job);
  EXPECT_HAS(text,
             "Rank 1 (n1, pid 101): standing still, waiting for a lock, in the thread pt_autograd_0\n"
             "  > /w/train.py:70 in hook\n");
  EXPECT_HAS(text,
             "Rank 0 (n0, pid 100): waiting for the GPU or for other ranks\n"
             "  > /w/train.py:5 in step\n    torch/autograd/graph.py:800 in _engine_run_backward\n");
  EXPECT_EQ(first_ranks(job), std::vector{1, 0});
}

TEST(a_node_that_answers_twice_counts_once_and_a_silent_one_leaves_order_unknown) {
  JobStacks job;
  for (int times = 0; times < 2; ++times)
    job.add(node_with(1, staying_at(LookedState::lock, 9, false), {{"pid", "5"}}));
  job.conclude({"n0", "n1"});
  const std::string text = job_stacks_text("7.0", job);
  EXPECT_HAS(text, "7.0: 1 rank on 1 node\n  ! Not answering: n0.");
  EXPECT_HAS(text, "A rank (n1, pid 101): standing still");
}

TEST(a_thousand_different_stacks_are_bounded_and_lose_no_rank) {
  JobStacks job;
  for (uint32_t node = 0; node < 1000; ++node)
    job.add(node_with(static_cast<int>(node),
                      node == 777 ? staying_at(LookedState::io, 1, false) : moving_from(node + 1)));
  job.conclude({});
  size_t members = 0;
  for (const StackGroup& group : job.groups) members += group.members.size();
  EXPECT_EQ(members, 1000);
  EXPECT_EQ(first_ranks(job)[0], 777);
  EXPECT(to_wire(job).size() < 50'000);
}

TEST(a_programs_names_cannot_steer_the_terminal) {
  const ThreadNow thread = python_thread(LookedState::lock, {{"f\x1b[2J\n+is:look", "/w/a\r.py", 1}});
  EXPECT_HAS(job_stacks_text("7.0", job_with({{look_of({thread}), look_of({thread})}})),
             "> /w/a\\x0d.py:1 in f\\x1b[2J\\x0a+is:look\n");
}

TEST(user_code_is_taken_as_people_type_it) {
  ::setenv("HOME", "/home/me", 1);
  EXPECT_EQ(settled_user_code(" ./src/ , ~/lib,,../shared/*.py,., train*.py", "/w/[a]/job"),
            "src,/home/me/lib,/w/\\[a]/shared/*.py,/w/\\[a]/job,train*.py");
}
