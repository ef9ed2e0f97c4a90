// Steps from each kind of evidence, and what must not be taken for them.
#include "core/analysis/steps/survey.hpp"
#include "tests/unit/unit.hpp"

#include <functional>
#include <random>

using namespace gpu_profile;

namespace {

using Names = std::vector<std::string>;

// A program whose host waits for each kernel. A kernel takes 100 us, and the launch before it 10 us.
class Script {
 public:
  Script() {
    timeline_.window = {0s, 1h};
    timeline_.threads.push_back({1, "", true});
  }

  Script& run(const Names& kernels, int times = 1, uint32_t blocks = 1) {
    for (int time = 0; time < times; ++time) {
      for (const std::string& kernel : kernels) {
        call("cudaLaunchKernel");
        work(kernel, blocks);
      }
    }
    return *this;
  }
  Script& graph(const Names& kernels) {
    call("cudaGraphLaunch");
    for (const std::string& kernel : kernels) work(kernel, 1);
    return *this;
  }
  Script& pause(Time length) {
    now_ += length;
    return *this;
  }
  Script& push(const std::string& name) {
    open_.push_back(timeline_.ranges.size());
    timeline_.ranges.push_back({{now_, 1min}, name_of(name), 0, 0, Category::nvtx_range, false});
    return pause(1us);
  }
  Script& pop() {
    Slice& range = timeline_.ranges[open_.back()];
    open_.pop_back();
    range.span.end = pause(1us).now_;
    range.ended = true;
    return *this;
  }
  // One of PyTorch's own ranges, around what `inside` adds.
  Script& marked(const std::string& name, const std::function<void()>& inside) {
    std::vector<Slice>& ranges = timeline_.list_of(Category::framework_range);
    const size_t place = ranges.size();
    ranges.push_back({{now_, now_}, name_of(name), thread_, 0, Category::framework_range});
    inside();
    ranges[place].span.end = now_;
    return *this;
  }
  Script& update(const std::string& optimizer, const Names& kernels) {
    return marked("Optimizer.step#" + optimizer + ".step", [&] { run(kernels); });
  }
  Script& batch() {
    return marked("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", [&] { pause(100us); });
  }
  Script& on_thread(Index thread) {
    timeline_.threads.resize(std::max<size_t>(timeline_.threads.size(), thread + 1));
    thread_ = thread;
    return *this;
  }
  Script& mpi(const std::string& name) {
    timeline_.ranges.push_back({{now_, now_ + 50us}, name_of(name), 0, 0, Category::mpi_call});
    return pause(50us);
  }

  [[nodiscard]] Program analyse(const std::optional<std::string>& glob = {}) const {
    ProcessInfo process;
    process.alive = {0s, now_};
    const auto steps = find_steps(timeline_, build_range_tree(timeline_), glob);
    return programs_of({survey_of_rank({}, process, timeline_, steps)}, process.alive, glob).at(0);
  }
  // "optimizer 20 1430": the evidence, the count, and the median in microseconds.
  [[nodiscard]] std::string steps() const {
    const std::optional<StepStatistics> steps = analyse().steps;
    return steps ? fmt::format("{} {} {}", evidence_name(steps->evidence), steps->count, steps->median / 1us)
                 : "none";
  }
  [[nodiscard]] std::string phases() const {
    Names kinds;
    for (const Phase& phase : analyse().phases)
      kinds.push_back(fmt::format("{}:{}", phase_name(phase.kind), phase.steps));
    return join(kinds, " ");
  }

 private:
  Index name_of(const std::string& name) {
    const auto [known, is_new] = names_.try_emplace(name, size_of(timeline_.names));
    if (is_new) timeline_.names.push_back(name);
    return known->second;
  }
  void call(const std::string& name) {
    timeline_.calls.push_back({{now_, now_ + 5us}, name_of(name), thread_});
    now_ += 10us;
  }
  void work(const std::string& name, uint32_t blocks) {
    WorkConfig& config = timeline_.configs.emplace_back();
    config.name = name_of(name);
    config.launch = {.grid_x = blocks, .grid_y = 1, .grid_z = 1, .block_x = 32, .block_y = 1, .block_z = 1};
    timeline_.work.push_back(
        {{now_, now_ + 100us}, size_of(timeline_.configs) - 1, size_of(timeline_.calls) - 1});
    now_ += 100us;
  }

  Timeline timeline_;
  std::map<std::string, Index> names_;
  std::vector<size_t> open_;
  Index thread_ = 0;
  Time now_{0};
};

const Names forward_kernels{"embed", "norm", "attention", "gemm", "gelu", "loss"};
const Names backward_kernels{"loss_backward", "gelu_backward", "gemm_t", "attention_backward",
                             "norm_backward"};

// 1,430 us with one micro-batch.
Script& train(Script& script, int micro_batches = 1, const Names& update = {"fused_adam", "fused_adam"}) {
  for (int batch = 0; batch < micro_batches; ++batch) script.run(forward_kernels).run(backward_kernels);
  return script.run(update);
}

// A prompt, and that many tokens of 1,100 us.
void answer(Script& script, int tokens) {
  for (int token = 0; token < tokens; ++token) {
    const uint32_t blocks = token == 0 ? 100 : 1;
    script.run({"embed"}, 1, blocks)
        .run({"attention", token == 0 ? "gemm" : "gemv"}, 4, blocks)
        .run({"argmax"});
  }
}

}  // namespace

TEST(a_step_is_one_update_however_many_micro_batches_it_has) {
  Script even, uneven;
  for (int step = 0; step < 21; ++step) {
    train(even, 4);
    train(uneven, std::array{2, 1, 5, 2, 3, 1, 7, 2, 1, 1, 4, 3, 1, 6, 2, 5, 1, 3, 2, 4, 6}.at(
                      static_cast<size_t>(step)));
  }
  EXPECT_EQ(even.steps(), "optimizer 21 5060");
  EXPECT_EQ(uneven.analyse().steps.value().count, 21);
}

TEST(a_step_with_two_optimizers_is_one_step) {
  Script script;
  for (int step = 0; step < 20; ++step) train(train(script, 2), 1);
  EXPECT_EQ(script.steps(), "optimizer 20 4070");
}

TEST(evaluation_is_a_phase_of_its_own_however_long_it_is) {
  for (const Names& update : {Names{"fused_adam", "fused_adam"}, Names{"scale", "subtract"}}) {
    Script script;
    for (int step = 1; step <= 60; ++step) {
      train(script.pause(100us), 1, update);
      if (step % 20 == 0) script.run(forward_kernels, 300);
    }
    EXPECT_EQ(script.analyse().steps.value().count, 60);
    EXPECT_EQ(script.analyse().steps.value().max, 1530us);
    EXPECT_HAS(script.phases(), "other:0 steady:20 other:0 steady:20 other:0");
    EXPECT_EQ(script.analyse().time_in(Phase::Kind::other), 3 * 300 * 660us);
  }
}

TEST(autotuning_inside_a_step_is_a_stall_and_no_other_phase) {
  Script script;
  for (int step = 0; step < 40; ++step) {
    script.run(forward_kernels);
    if (step == 20) script.pause(2s).run({"clear_cache", "gelu_backward"}, 200);
    script.run(backward_kernels).run({"fused_adam"});
  }
  EXPECT_EQ(script.phases(), "start-up:1 steady:19 pause:0 steady:20");
  EXPECT_EQ(script.analyse().grid.slow_steps, 1);
}

TEST(a_kernel_that_only_sounds_like_an_optimizer_is_none) {
  Script script;
  for (int step = 0; step < 200; ++step) script.pause(50us).run({"embed"}).run({"fast_hadamard", "gemm"}, 3);
  EXPECT_EQ(script.steps(), "kernels 200 820");
}

TEST(each_token_is_a_step_and_no_request_is) {
  Script script;
  for (int request = 0; request < 4; ++request) answer(script, 50);
  EXPECT_EQ(script.analyse().steps.value().count, 200);
  EXPECT_EQ(script.analyse().steps.value().median, 1100us);
}

TEST(a_program_that_pauses_before_its_prompts_is_a_server) {
  Script script;
  for (int request = 0; request < 10; ++request) answer(script.pause(30ms), 10 + request);
  const Program program = script.analyse();
  EXPECT_EQ(program.no_steps, NoSteps::uneven);
  EXPECT(!program.steps);
  EXPECT_EQ(std::tuple(program.iterations.at(0).name, program.iterations[0].count, program.iterations[0].p99),
            std::tuple("prefill", 9U, 1090us));
  EXPECT_EQ(std::tuple(program.iterations.at(1).name, program.iterations[1].count, program.iterations[1].p50),
            std::tuple("decode", 135U, 1100us));
  EXPECT_EQ(program.grid.between.length(), 9 * 30010us);
}

TEST(pauses_of_random_lengths_are_a_server_and_even_ones_a_slow_loader) {
  std::mt19937 random(1);
  Script server, loader;
  for (int batch = 0; batch < 200; ++batch) {
    server.pause(scaled(20ms, std::exponential_distribution<>()(random))).run(forward_kernels);
    loader.pause(20ms).run(forward_kernels);
  }
  EXPECT_EQ(server.steps(), "none");
  EXPECT_EQ(server.analyse().no_steps, NoSteps::uneven);
  EXPECT_EQ(loader.steps(), "kernels 200 20660");
  EXPECT_EQ(loader.analyse("none").no_steps, NoSteps::as_asked);
  EXPECT_EQ(loader.analyse(" None").iterations.at(0).p50, 650us);
  EXPECT(!loader.analyse("none").missed_step_glob);
}

TEST(no_step_ends_inside_the_launch_of_a_graph) {
  Script script;
  for (int step = 0; step < 30; ++step) script.graph({"gemm", "reduce", "gemm", "reduce"});
  EXPECT_EQ(script.steps(), "graphs 30 410");
}

TEST(collectives_give_the_steps_where_no_kernels_repeat) {
  Script script;
  for (int step = 0; step < 30; ++step)
    script.run({"refine" + std::to_string(step)})
        .mpi("MPI_Sendrecv")
        .mpi("MPI_Sendrecv")
        .mpi("MPI_Allreduce");
  EXPECT_EQ(script.steps(), "collectives 30 260");
}

TEST(the_layers_of_one_pass_are_no_steps) {
  Script one, two;
  one.run({"embed"}).run({"norm", "attention", "mlp"}, 32);
  EXPECT_EQ(one.steps(), "none");
  EXPECT_EQ(one.analyse().no_steps, NoSteps::may_be_layers);
  for (int pass = 0; pass < 2; ++pass)
    two.push("execute").run({"embed"}).run({"norm", "attention", "mlp"}, 32).pop();
  EXPECT_EQ(two.steps(), "range 2 10672");
}

TEST(a_range_is_the_step_beside_a_longer_evaluation) {
  Script script;
  for (int step = 1; step <= 30; ++step) {
    train(script.push("iteration")).pop();
    for (int batch = 0; step % 10 == 0 && batch < 100; ++batch)
      script.push("val_step").run(forward_kernels).pop();
  }
  EXPECT_EQ(script.steps(), "range 30 1432");
  EXPECT_EQ(script.phases(), "steady:10 other:0 steady:10 other:0 steady:10 other:0 end:0");
}

TEST(a_missed_pop_loses_no_step) {
  for (const bool has_outer_range : {false, true}) {
    Script script;
    if (has_outer_range) script.push("fit");
    for (int step = 0; step < 20; ++step) {
      train(script.push("train_step").push("forward")).pop();
      if (step != 5) script.pop();
    }
    if (has_outer_range) script.pop();
    EXPECT_EQ(script.steps(), "range 20 1434");
    EXPECT_EQ(script.analyse().range_left_open, "train_step");
  }
}

TEST(a_step_that_is_nested_in_itself_on_purpose_is_one_step) {
  Script script;
  for (int step = 0; step < 20; ++step) train(script.push("step").push("step")).pop().pop();
  EXPECT_EQ(script.steps(), "range 20 1434");
  EXPECT_EQ(script.analyse().range_left_open, "");
}

TEST(an_empty_first_or_last_step_is_none) {
  for (const int count : {1, 2, 5}) {
    Script script;
    script.push("ProfilerStep#9").pop();
    for (int step = 0; step < count; ++step) train(script.push("ProfilerStep#" + std::to_string(step))).pop();
    script.push("ProfilerStep#" + std::to_string(count)).pop();
    EXPECT_EQ(script.steps(), fmt::format("range {} 1432", count));
  }
}

TEST(a_high_percentile_of_a_few_steps_is_their_longest) {
  EXPECT_EQ(percentile(std::vector{10, 12, 11}, 0.9), 12);
  EXPECT_EQ(percentile(std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 0.9), 9);
  EXPECT_EQ(percentile(std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 0.1), 1);
}

TEST(a_checkpoint_beside_an_evaluation_stalls_a_step) {
  for (const bool has_ranges : {false, true}) {
    Script script;
    for (int step = 1; step <= 35; ++step) {
      has_ranges ? train(script.push("step")).pop() : train(script);
      if (step % 10 == 0) script.pause(200ms).run(forward_kernels, 10);
    }
    EXPECT_EQ(script.analyse().grid.slow_steps, 3);
    EXPECT_EQ(script.analyse().time_in(Phase::Kind::other) / 1ms, 3 * 6600us / 1ms);
  }
}

TEST(the_set_up_of_the_first_evaluation_stalls_no_step) {
  Script script;
  for (int step = 1; step <= 35; ++step) {
    train(script);
    if (step % 10 == 0) script.pause(step == 10 ? 200ms : 0ms).run(forward_kernels, 10);
  }
  EXPECT_EQ(script.analyse().grid.slow_steps, 0);
}

TEST(evaluation_is_cut_out_of_a_range_that_holds_it) {
  Script script;
  for (int step = 1; step <= 30; ++step) {
    train(script.push("ProfilerStep#" + std::to_string(step)));
    script.run(forward_kernels, step % 10 == 0 ? 50 : 0).pop();
  }
  EXPECT_EQ(script.steps(), "range 30 1432");
  EXPECT(script.analyse().steps.value().max < 1440us);
}

TEST(evaluation_after_every_second_step_halves_no_count) {
  Script script;
  for (int step = 1; step <= 30; ++step) train(script).run(forward_kernels, step % 2 == 0 ? 3 : 0);
  EXPECT_EQ(script.steps(), "optimizer 30 1430");
}

TEST(a_range_around_a_part_of_the_step_does_not_give_its_length) {
  Script script;
  for (int step = 0; step < 2; ++step)
    script.run(forward_kernels)
        .run(backward_kernels)
        .push("Optimizer.step#Adam.step")
        .run({"fused_adam"})
        .pop();
  EXPECT_EQ(script.analyse().steps.value().count, 2);
  EXPECT(script.analyse().steps.value().min > 1300us);
}

TEST(a_range_for_each_micro_batch_does_not_make_the_update_a_stall) {
  Script script;
  for (int batch = 1; batch <= 40; ++batch)
    train(script.push("training_step"), 1, Names(batch % 4 == 0 ? 10 : 0, "fused_adam")).pop();
  EXPECT_EQ(script.analyse().steps.value().count, 40);
  EXPECT_EQ(script.analyse().grid.slow_steps, 0);
}

TEST(a_time_step_is_a_step_however_often_its_solver_turns) {
  std::mt19937 random(1);
  Script script;
  for (int step = 0; step < 40; ++step)
    script.run({"advect", "diffuse", "forces", "boundary"}, 1)
        .run({"multiply", "dot", "add"}, 5 + static_cast<int>(random() % 7))
        .run({"project"});
  // The first is shorter than most, and so may be cut.
  EXPECT_EQ(script.analyse().steps.value().count, 39);
}

TEST(a_pop_that_is_missed_in_the_first_step_loses_no_step) {
  Script script;
  script.push("fit");
  for (int step = 0; step < 20; ++step) {
    train(script.push("train_step"));
    if (step > 0) script.pop();
  }
  EXPECT_EQ(script.pop().steps(), "range 20 1432");
}

TEST(pytorchs_ranges_give_steps_where_the_kernels_cannot) {
  // Both accumulate a changing number of batches. One has no telling kernel, and one updates on the CPU.
  Script plain, on_cpu, averaging;
  for (int step = 0; step < 21; ++step) {
    train(plain, 2 + step % 5 / 2 % 2 * (step % 3), {}).update("SGD", {"add", "add"});
    train(on_cpu, 2, {}).marked("Optimizer.step#CPUAdam.step", [&] { on_cpu.pause(500us); });
    for (int batch = 0; batch < 4; ++batch) train(averaging, 1, {"fused_adam"});
    averaging.update("SGD", {"add"});
  }
  EXPECT_EQ(plain.steps(), "optimizer 21 2640");
  EXPECT_EQ(evidence_text(*plain.analyse().steps), "PyTorch's range \"Optimizer.step#SGD.step\"");
  EXPECT_EQ(on_cpu.steps(), "optimizer 21 2920");
  EXPECT_EQ(averaging.steps(), "optimizer 21 5390");
}

TEST(pytorchs_ranges_leave_the_steps_that_the_optimizers_kernels_give) {
  Script marked, unmarked;
  for (int step = 0; step < 30; ++step) {
    // GradScaler skips some, and there is an evaluation.
    const Names update = step < 2 || step == 20 ? Names() : Names{"fused_adam", "fused_adam"};
    train(unmarked, 1, update);
    train(marked, 1, {});
    if (!update.empty()) marked.update("Adam", update);
    for (Script* script : {&marked, &unmarked}) script->run(forward_kernels, step == 10 ? 20 : 0);
  }
  EXPECT_EQ(marked.analyse().grid.edges, unmarked.analyse().grid.edges);
  EXPECT_EQ(marked.phases(), unmarked.phases());
  EXPECT_EQ(marked.analyse().steps->range, "");
}

TEST(several_calls_of_optimizers_make_one_step) {
  Script wrapped, in_a_row, gan, even_gan, hooks, closure;
  for (int step = 0; step < 20; ++step) {
    train(wrapped, 1, {}).marked("Optimizer.step#Zero.step", [&] {
      wrapped.update("SGD", {"add"}).run({"cast"});
    });
    train(in_a_row, 1, {}).update("SGD", {"add"}).update("SGD", {"add"});
    train(train(gan, 2, {}).update("SGD", {"add"}), 1, {}).update("SGD", {"add"});
    train(train(even_gan, 1, {}).update("RMSprop", {"add"}), 1, {}).update("SGD", {"add"});
    hooks.on_thread(0).run(forward_kernels, 3).on_thread(1);
    for (int layer = 0; layer < 10; ++layer) hooks.run(backward_kernels).update("SGD", {"add"});
    closure.marked("Optimizer.step#SGD.step", [&] { train(closure, 1, {"add"}); });
    closure.run(forward_kernels, step % 7 == 6 ? 3 : 0);
  }
  EXPECT_EQ(wrapped.steps(), "optimizer 20 1430");
  EXPECT_EQ(in_a_row.steps(), "optimizer 20 1430");
  EXPECT_EQ(gan.steps(), "optimizer 20 3850");
  EXPECT_EQ(even_gan.steps(), "optimizer 20 2640");
  EXPECT_EQ(hooks.steps(), "optimizer 20 8580");
  EXPECT_EQ(closure.steps(), "optimizer 20 1320");
}

TEST(ranges_that_stop_while_the_loop_goes_on_give_no_steps) {
  Script graphed, captured_late, compiled, profiled;
  Names whole = forward_kernels;
  whole.push_back("add");
  for (int step = 0; step < 30; ++step) {
    step < 20 ? captured_late.run(forward_kernels).update("SGD", {"add"}) : captured_late.graph(whole);
    if (step < 3) {
      graphed.marked("train_step", [&] { graphed.run(forward_kernels).update("SGD", {"add"}); });
    } else {
      for (int replay = 0; replay < 2; ++replay) graphed.graph(whole);
    }
    train(compiled, 1, {});
    step < 4 ? compiled.update("SGD", {"add"}) : compiled.run({"add"});
    const auto turn = [&] { train(profiled, 1, {}).update("SGD", {"add"}); };
    if (step >= 26) turn();
    if (step < 26) profiled.marked("ProfilerStep#" + std::to_string(step), turn);
  }
  EXPECT_EQ(graphed.steps(), "graphs 54 710");
  EXPECT_EQ(captured_late.analyse().steps.value_or(StepStatistics()).range, "");
  EXPECT_EQ(compiled.analyse().steps->range, "");
  EXPECT_EQ(profiled.steps(), "optimizer 30 1320");
}

TEST(a_loop_with_only_a_data_loader_has_a_step_for_each_batch) {
  Script script;
  script.run({"initialise"}, 100);
  for (int batch = 0; batch < 12; ++batch) script.batch().run({"norm", "attention", "gemm"}, 6);
  EXPECT_EQ(script.batch().steps(), "loader 12 2080");
}

TEST(a_record_function_is_the_step_if_it_is_named_so_or_asked_for) {
  Script script, micro;
  for (int step = 0; step < 12; ++step) {
    script.marked("step", [&] { script.marked("solve", [&] { script.run({"a", "b"}, 2 + step % 3); }); });
    for (int batch = 0; batch < 3; ++batch) micro.marked("step", [&] { train(micro, 1, {}); });
    micro.update("SGD", {"add"});
  }
  EXPECT_EQ(script.steps(), "range 12 660");
  EXPECT(script.analyse().steps->is_framework_range);
  EXPECT_EQ(script.analyse("sol*").steps->range, "solve");
  EXPECT_EQ(micro.steps(), "optimizer 12 3740");
  EXPECT_EQ(micro.analyse("step").steps->count, 36);
}
