// The pulse, and the steps that a collector finds for it. Time is made up here: a tick is a nanosecond.
#include "core/collector/pulse_maker.hpp"
#include "core/collector/sources/progress/step_triggers.hpp"
#include "tests/unit/unit.hpp"

namespace pulse_test {

using namespace gpu_profile;
using Numbers = std::vector<uint64_t>;

// A program with a main thread and autograd's, as the hooks see it, and a recording thread that keeps up.
struct Program {
  static constexpr uint32_t main = 1, autograd = 2, helper = 3;

  Program() { finder.set_origin(mark()); }

  [[nodiscard]] StepMark mark() const {
    return {now, static_cast<Ticks>(now.count()), launches[main] + launches[autograd] + launches[helper],
            waited};
  }

  void pass(Time time) {
    now += time;
    if (now - concluded < 50ms) return;
    concluded = now;
    conclude(false);
  }
  void launch(uint64_t count, uint32_t thread = main) {
    launches[thread] += count;
    pass(100us * count);
  }
  void wait(Time time) {
    waited += static_cast<Ticks>(time.count());
    pass(time);
  }
  void train() {
    launch(30);
    launch(60, autograd);
  }

  void tell(StepEvent event, std::string_view name, uint32_t thread = main) {
    now += 1us;
    event.set_name(name);
    event.thread = thread;
    event.end = mark();
    event.own_launches = launches[thread];
    event.drives = 5 * launches[thread] >= std::ranges::max(launches);
    finder.add(event);
  }
  void range(const std::string& name, const std::function<void()>& body, uint32_t thread = main,
             StepEvent::Kind kind = StepEvent::Kind::range) {
    const StepEvent event{.kind = kind, .depth = depth++, .start = mark()};
    body();
    --depth;
    tell(event, name, thread);
  }
  void update(const std::string& optimizer = "Adam", uint64_t kernels = 4, uint32_t thread = main) {
    range(
        "Optimizer.step#" + optimizer + ".step", [&] { launch(kernels, thread); }, thread,
        StepEvent::Kind::update);
  }
  void collective(uint64_t bytes, const char* name = "ncclAllReduce", uint64_t communicator = 7) {
    tell({.kind = StepEvent::Kind::collective, .object = communicator, .bytes = bytes}, name);
    launch(1);
  }
  void replay(uint64_t graph) {
    launch(1);
    tell({.kind = StepEvent::Kind::graph, .is_replayed = true, .object = graph}, "cudaGraphLaunch");
    wait(10ms);
  }

  void conclude(bool is_last) {
    finder.conclude(now, launches[autograd] > 0, is_last);
    if (triggers) triggers->follow(finder, StepMark{1s, 1'000'000'000}, now, is_last);
    const uint32_t numbering = std::exchange(vitals, {}).numbering;
    const std::vector<PulsedStep> more = finder.report(vitals, 1);
    if (vitals.numbering != numbering) steps.clear();
    steps.insert(steps.end(), more.begin(), more.end());
  }

  // The name and the number of its steps, and how often they have been numbered.
  std::string end() {
    conclude(true);
    uint64_t next = 1;
    for (const PulsedStep& step : steps) EXPECT_EQ(step.number, std::exchange(next, next + step.count));
    EXPECT_EQ(next - 1, vitals.steps);
    return fmt::format("{} x{} #{}", vitals.step_name, vitals.steps, vitals.numbering);
  }

  Time now = 1s, concluded{0};
  std::array<uint64_t, 4> launches{};
  Ticks waited = 0;
  uint8_t depth = 0;
  StepFinder finder{main, true};
  std::optional<StepTriggers> triggers;
  Vitals vitals;
  std::vector<PulsedStep> steps;
};

void times(int count, const std::function<void(int)>& body) {
  for (int index = 0; index < count; ++index) body(index);
}

TEST(a_step_has_its_launches_its_waits_and_its_arrivals) {
  Program program;
  times(20, [&](int) {
    program.train();
    program.collective(4096);
    program.collective(8192);
    program.wait(5ms);
    program.update();
  });
  EXPECT_EQ(program.end(), "Optimizer.step#Adam.step x20 #1");
  const PulsedStep& step = program.steps.at(9);
  EXPECT_EQ(Numbers({step.launches, step.first.sequence, step.last.sequence}), Numbers{96, 18, 19});
  EXPECT(step.waited == 5ms && step.length == 14603us && step.end - step.length == program.steps[8].end);
  EXPECT_EQ(program.vitals.entered.at(0).calls, 40);
}

TEST(optimizers_that_follow_each_other_or_run_in_hooks_make_one_step) {
  for (const uint32_t backward : {Program::autograd, Program::main}) {
    Program program;
    times(30, [&](int) {
      program.launch(30);
      program.launch(60, backward);
      program.update("Muon");
      program.update("Adam");
    });
    EXPECT_HAS(program.end(), " x30 #1");
  }
  Program hooks;
  times(30, [&](int) {
    hooks.launch(60);
    times(12, [&](int) {
      hooks.launch(5, Program::autograd);
      hooks.update("Adam", 4, Program::autograd);
    });
  });
  EXPECT_HAS(hooks.end(), " x30 #1");
}

TEST(optimizers_that_take_turns_make_one_step) {
  for (const auto& pair : {std::pair("Adam", 1), std::pair("RMSprop", 1), std::pair("RMSprop", 5)}) {
    const char* const second = pair.first;
    const int critics = pair.second;
    Program gan;
    times(40, [&](int) {
      times(critics, [&](int) {
        gan.train();
        gan.update();
      });
      gan.launch(50);
      gan.launch(90, Program::autograd);
      gan.update(second);
    });
    EXPECT_HAS(gan.end(), " x40 #2");
    EXPECT_EQ(gan.steps.back().end, gan.now);
  }
}

TEST(a_varying_number_of_micro_batches_is_no_second_optimizer) {
  Program program;
  times(50, [&](int step) {
    times(step % 5 == 3 ? 3 : 2, [&](int) { program.train(); });
    program.update();
  });
  EXPECT_HAS(program.end(), " x50 #1");
}

TEST(an_evaluation_makes_one_long_step_and_micro_batches_make_none) {
  Program program;
  times(100, [&](int step) {
    times(16, [&](int) {
      program.range("DistributedDataParallel.forward", [&] { program.launch(300); });
      program.launch(600, Program::autograd);
      program.collective(1 << 20);
    });
    program.update();
    if (step % 20 == 9) times(300, [&](int) { program.range("predict", [&] { program.launch(300); }); });
  });
  EXPECT_EQ(program.end(), "Optimizer.step#Adam.step x100 #1");
  EXPECT(program.steps.at(10).length > 5 * program.steps.at(11).length);
}

TEST(the_step_is_neither_the_epoch_nor_a_layer_nor_a_helpers_range) {
  for (const std::string name : {"step", "batch"}) {
    Program program;
    times(6, [&](int epoch) {
      program.range("epoch " + std::to_string(epoch), [&] {
        times(50, [&](int step) {
          program.range(
              "prefetch_iter", [&] { program.launch(1, Program::helper); }, Program::helper);
          program.range(name + " " + std::to_string(step), [&] {
            times(12, [&](int layer) {
              program.range("layer" + std::to_string(layer), [&] { program.launch(9); });
            });
            program.launch(5);
          });
        });
      });
    });
    EXPECT_EQ(program.end(), name + " x300 #1");
  }
}

TEST(with_no_range_around_a_step_its_largest_part_counts) {
  Program program;
  times(400, [&](int step) {
    program.range("forward", [&] { program.launch(30); });
    program.range("backward", [&] { program.launch(60); });
    program.range("update", [&] { program.launch(15); });
    if (step % 10 == 0) program.range("log", [&] { program.launch(1); });
  });
  EXPECT_EQ(program.end(), "backward x400 #1");
}

TEST(a_given_range_comes_before_the_optimizer) {
  Program program;
  times(5, [&](int) {
    program.range(
        "turn 3", [&] { times(2, [&](int) { program.train(), program.update(); }); }, Program::main,
        StepEvent::Kind::given);
  });
  EXPECT_HAS(program.end(), "turn x5 ");
}

TEST(the_rhythm_of_collectives_outlasts_start_up_logging_and_evaluation) {
  for (const int calls : {1, 7, 3000}) {
    Program program;
    times(500, [&](int) { program.collective(4096, "ncclBroadcast"); });
    const int count = calls > 100 ? 12 : 400;
    times(count, [&](int step) {
      times(calls, [&](int call) {
        program.launch(calls > 100 ? 1 : 50);
        program.collective(call == 0 ? 1 << 20 : 1 << 16);
      });
      if (step % 10 == 0) program.collective(4);
      if (step == 300)
        times(300, [&](int) { program.launch(200), program.collective(2048, "ncclAllGather"); });
    });
    EXPECT_EQ(program.end(), fmt::format("ncclAllReduce x{} #1", count));
  }
}

TEST(calls_in_no_order_are_no_steps) {
  Program program;
  uint64_t dice = 1;
  times(3000, [&](int) {
    dice = dice * 6364136223846793005 + 1442695040888963407;
    program.launch(20);
    program.collective(4096, "ncclAllReduce", 1 + (dice >> 58));
  });
  EXPECT_EQ(program.end(), " x0 #0");
  EXPECT_EQ(program.vitals.entered.size(), 16);
}

TEST(graphs_take_over_from_an_optimizer_that_was_captured) {
  Program program;
  times(4, [&](int) { program.train(), program.update(); });
  times(300, [&](int) { program.replay(11), program.replay(12); });
  EXPECT_EQ(program.end(), "cudaGraphLaunch x300 #2");
}

TEST(a_graph_with_several_equal_collectives_is_one_step) {
  Program program;
  times(300, [&](int step) {
    for (uint64_t call = 0; call < 2; ++call) {
      program.tell({.kind = StepEvent::Kind::collective,
                    .is_replayed = true,
                    .object = 7,
                    .sequence = 2 * static_cast<uint64_t>(step) + call,
                    .bytes = 1 << 20},
                   "ncclAllReduce");
    }
    program.replay(11);
  });
  EXPECT_HAS(program.end(), "ncclAllReduce x300 ");
  EXPECT_EQ(program.vitals.entered.at(0).calls, 600);
}

TEST(a_rhythm_that_has_ended_for_good_gives_way_to_the_next) {
  Program program;
  times(200, [&](int) { program.replay(11); });
  times(5000, [&](int) { program.replay(12); });
  EXPECT_EQ(program.vitals.steps, 200);
  times(3000, [&](int) { program.replay(12); });
  EXPECT_EQ(program.end(), "cudaGraphLaunch x8000 #2");
}

TEST(steps_that_are_no_longer_kept_come_as_a_sum) {
  Program program;
  program.concluded = never;
  times(5000, [&](int) { program.range("step", [&] { program.launch(2); }); });
  EXPECT_EQ(program.end(), "step x5000 #1");
  EXPECT_EQ(Numbers({program.steps.size(), program.steps[0].launches}), Numbers{1024, 2 * 3977});
}

// The steps after which the triggers are raised. `opened_in` is the step during which a command opens a
// window.
Numbers raised_after(const Fields& options, int opened_in = 0) {
  const Settings settings = parse_settings(options);
  ProgramTriggers triggers(settings);
  Program program;
  program.triggers.emplace(settings, triggers);
  std::map<Ticks, uint64_t> ends{{program.mark().ticks, 0}};
  times(600, [&](int step) {
    program.train();
    if (step + 1 == opened_in) triggers.window_opens(1, program.now);
    if (step == 100 && settings.start.occurrence == 500) EXPECT(!triggers.start_is_near());
    if (step == 400 && settings.start.occurrence == 500) EXPECT(triggers.start_is_near());
    program.update();
    ends[program.mark().ticks] = static_cast<uint64_t>(step) + 1;
  });
  program.end();
  Numbers steps;
  for (const ProgramTriggers::Raised& raised : triggers.take_raised()) steps.push_back(ends.at(raised.time));
  return steps;
}

TEST(step_triggers_are_raised_where_steps_end) {
  EXPECT_EQ(raised_after({{"start", "step:500"}, {"stop", "step:5"}}), Numbers{499, 504});
  EXPECT_EQ(raised_after({{"start", "step:1"}, {"stop", "step:2"}}), Numbers{0, 2});
  EXPECT_EQ(raised_after({{"stop", "step:3"}}), Numbers{3});
  EXPECT_EQ(raised_after({{"start", "step:10"}, {"stop", "step:2"}, {"windows", "2"}}),
            Numbers{9, 11, 20, 22});
  EXPECT_EQ(raised_after({{"start", "manual"}, {"stop", "step:4"}}, 50), Numbers{54});
  EXPECT_EQ(raised_after({{"start", "step:18446744073709551615"}}), Numbers{});
}

PulsedLook look_at(uint32_t line, size_t depth, const std::string& file) {
  return {{.at = Time(line)}, {std::vector<KeptFrame>(depth, {"run", file, line})}};
}

TEST(a_pulse_survives_its_message_and_a_damaged_one_is_refused) {
  Pulse pulse{5s, {.sign = StepSign::range, .step_name = "a.b+c:\xff", .progressed = 4s}};
  pulse.vitals.gpus.push_back({.uuid = "GPU-1", .name = "H100", .celsius = 60});
  pulse.steps.push_back({.number = 3, .length = 20ms, .last = {UINT64_MAX, 9, 1s}});
  pulse.new_stacks.push_back(look_at(12, 2, "train.py").stack);
  const Fields message = decode_fields(encode_fields(to_fields(pulse)));
  const Pulse read = to_pulse(message).value();
  EXPECT(read.vitals.step_name == pulse.vitals.step_name && read.vitals.gpus.at(0).celsius == 60U &&
         read.steps.at(0).last.communicator == UINT64_MAX && read.new_stacks == pulse.new_stacks);
  EXPECT_EQ(to_fields(read), message);
  const std::string values = message.at("values");
  for (size_t size = 0; size < values.size(); ++size) EXPECT(!to_pulse({{"values", values.substr(0, size)}}));
  for (const char* forged : {"-1.", "5.9.", "5.3.99999999999999."})
    EXPECT(!to_pulse({{"values", forged + values}}));
}

TEST(a_backlog_of_pulses_is_merged_and_fits_into_messages) {
  PulseMaker maker;
  std::vector<PulsedStack> stacks;
  uint64_t steps = 0, samples = 0;
  bool has_stall = false;
  times(3000, [&](int beat) {
    PulseParts parts;
    for (uint64_t step = 0; step < 10; ++step) {
      const uint64_t number = static_cast<uint64_t>(beat) * 10 + step + 1;
      parts.steps.push_back({.number = number, .end = never, .length = number == 777 ? 9s : 25ms});
    }
    parts.looks.push_back(beat % 500 == 0 ? look_at(1, 256, std::string(2000, '%'))
                                          : look_at(static_cast<uint32_t>(beat), 2, "train.py"));
    maker.beat(never, std::move(parts), [&](const Pulse& pulse) {
      if (beat < 200 || beat % 7 == 1) return false;
      EXPECT(encode_fields(to_fields(pulse)).size() < 72 << 10);
      if (pulse.forgets_stacks) stacks.clear();
      stacks.insert(stacks.end(), pulse.new_stacks.begin(), pulse.new_stacks.end());
      EXPECT(stacks.size() <= Pulse::most_stacks);
      for (const PulsedSample& sample : pulse.samples)
        EXPECT_EQ(stacks.at(sample.stack).python.at(0).line, sample.at.count());
      samples += pulse.samples.size();
      for (const PulsedStep& step : pulse.steps) {
        EXPECT_EQ(step.number, std::exchange(steps, steps + step.count) + 1);
        has_stall |= step.number == 777 && step.count == 1;
      }
      return true;
    });
  });
  EXPECT(has_stall);
  EXPECT_EQ(Numbers({steps, samples}), Numbers{30000, 2800 + PulseMaker::most_looks - 1});
}

}  // namespace pulse_test
