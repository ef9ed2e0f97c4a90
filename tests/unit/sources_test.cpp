// The hub's set of sources, with sources that do what a test tells them to.
#include <mutex>
#include <thread>

#include "core/collector/source_set.hpp"
#include "tests/unit/recorded.hpp"

namespace sources_test {

using namespace gpu_profile;
using Lines = std::vector<std::string>;

std::mutex calls_mutex;
std::map<std::string, std::string> calls;  // by source: "attach start drain "
std::string fails_at;                      // "first drain"
void (*throw_failure)() = [] { throw std::runtime_error("it broke"); };
std::atomic<bool> gpu_hangs{false};
std::atomic<std::thread::id> flushing_thread;

void call(const std::string& source, const std::string& what) {
  const std::lock_guard lock(calls_mutex);
  calls[source] += what + " ";
  if (fails_at == source + " " + what) throw_failure();
}

std::string calls_of(const std::string& source) {
  const std::lock_guard lock(calls_mutex);
  return calls[source];
}

class Plain : public Source {
 public:
  Plain(std::string name, Ticks whole) : name_(std::move(name)), whole_(whole) { call(name_, "attach"); }
  void start() override { call(name_, "start"); }
  void stop() override { call(name_, "stop"); }
  void drain(const Drain& /*drain*/) override { call(name_, "drain"); }
  void finish() override { call(name_, "finish"); }
  [[nodiscard]] Ticks whole_until() override { return whole_; }

 private:
  const std::string name_;
  const Ticks whole_;
};

class OnGpu : public GpuSource {
 public:
  void start() override {
    is_started_ = true;
    call("gpu", "start");
  }
  void stop() override {
    is_started_ = false;
    call("gpu", "stop");
  }
  void flush(Flush /*flush*/) override {
    flushing_thread = std::this_thread::get_id();
    gpu_hangs.wait(true);
    call("gpu", "flush");
  }
  void drain(const Drain& /*drain*/) override { call("gpu", "drain"); }
  [[nodiscard]] bool is_started() const override { return is_started_; }
  Flush flush_wanted() override { return Flush::plain; }
  bool awaits_gpu() override { return true; }
  void check() const override {}

 private:
  std::atomic<bool> is_started_{false};
};

using Attached = std::unique_ptr<Source>;
const std::array<SourceType, 4> types{{
    {"firsts", "first-failed", [](Hub&) -> Attached { return std::make_unique<Plain>("first", 10); },
     [] { call("first", "silence"); }},
    {"nothing", "unneeded-failed", [](Hub&) -> Attached { return nullptr; }},
    {"kernels", "gpu-failed", [](Hub&) -> Attached { return std::make_unique<OnGpu>(); }},
    {"seconds", "second-failed", [](Hub&) -> Attached { return std::make_unique<Plain>("second", 20); }},
}};

struct Process {
  // It is never destroyed, like a collector, since its CUDA thread is never joined.
  static Process& start(const std::string& failure = "") {
    static Process* process = nullptr;
    fails_at = failure;
    process = new Process;
    process->recorder.open();
    process->sources.attach(process->hub);
    process->sources.cuda_thread().start();
    return *process;
  }

  // Unlike a collector, it waits for the CUDA thread for as long as that takes.
  void round(bool tracing, Flush flush = Flush::none) {
    sources.follow([&] { return tracing; });
    EXPECT(sources.cuda_thread().ask(flush, 1min));
    sources.check();
    EXPECT(sources.cuda_thread().ask(Flush::none, 1min));
    sources.drain({Drain::Occasion::round, 1s});
    recorder.write();
  }

  const Session session{};
  const Settings settings{};
  AgentLink agent{session};
  DeviceWatch devices;
  unit::RecordedFile file;
  Recorder recorder{settings, [this] { return file.create(); }};
  WindowGate gate{settings, agent, recorder};
  SourceSet sources{types, recorder, [] { return true; }};
  Hub hub{session, settings, recorder, gate, devices, sources, {}};
};

TEST(sources_are_started_and_stopped_once_for_each_window_and_drained_in_every_round) {
  Process& process = Process::start();
  for (const bool tracing : {false, true, true, false}) {
    process.round(tracing);
    EXPECT(process.sources.is_tracing() == tracing);
  }
  process.sources.finish();
  EXPECT_EQ(calls_of("first"), "attach stop drain start drain drain stop drain finish ");
  EXPECT_EQ(calls_of("gpu"), "drain start drain drain stop drain ");
  EXPECT_EQ(process.sources.whole_until(), 10);
  EXPECT_EQ(process.file.facts(), Lines{});
}

TEST(a_source_that_cannot_attach_fails_alone) {
  Process& process = Process::start("first attach");
  process.round(true);
  EXPECT_EQ(process.file.facts(), Lines{"problem.first-failed=Recording of firsts stopped early: it broke."});
  EXPECT_EQ(calls_of("first"), "attach silence ");
  EXPECT_EQ(calls_of("second"), "attach start drain ");
  EXPECT(process.sources.is_tracing());
}

TEST(all_sources_stop_when_one_steps_aside_for_another_profiler) {
  throw_failure = [] { throw CollectorProblem("cupti-busy", "Another profiler has it."); };
  Process& process = Process::start("gpu drain");
  for (int round = 0; round < 2; ++round) process.round(true);
  EXPECT_EQ(process.file.facts(), Lines{"problem.cupti-busy=Another profiler has it."});
  EXPECT_EQ(calls_of("second"), "attach start stop drain drain ");
  EXPECT(!process.sources.may_trace() && !process.sources.is_tracing());
}

TEST(a_source_that_fails_later_is_stopped_drained_once_more_and_then_left_out) {
  throw_failure = [] { throw CollectorProblem("first-too-old", "Use a newer one."); };
  Process& process = Process::start("first drain");
  for (const bool tracing : {true, false, true}) process.round(tracing);
  process.sources.finish();
  EXPECT_EQ(process.file.facts(), Lines{"problem.first-too-old=Use a newer one."});
  EXPECT_EQ(calls_of("first"), "attach start drain silence stop drain finish silence ");
  EXPECT_EQ(calls_of("second"), "attach start drain stop drain start drain finish ");
  EXPECT_EQ(process.sources.whole_until(), 20);
}

TEST(a_source_that_fails_on_the_cuda_thread_fails_alone) {
  Process& process = Process::start("gpu flush");
  process.round(true, Flush::plain);
  process.round(true, Flush::plain);
  EXPECT_EQ(process.file.facts(), Lines{"problem.gpu-failed=Recording of kernels stopped early: it broke."});
  EXPECT_EQ(calls_of("gpu"), "start flush stop drain ");
  EXPECT_EQ(calls_of("second"), "attach start drain drain ");
  EXPECT(process.sources.is_tracing() && !process.sources.awaits_gpu());
  EXPECT_EQ(process.sources.flush_wanted(), Flush::none);
}

TEST(a_start_that_fails_inside_cuinit_is_undone_before_the_program_goes_on) {
  Process& process = Process::start("gpu start");
  process.sources.start_inside_cuinit();
  EXPECT_EQ(calls_of("gpu"), "start stop ");
  process.round(true);
  EXPECT_EQ(process.file.facts(), Lines{"problem.gpu-failed=Recording of kernels stopped early: it broke."});
  EXPECT_EQ(calls_of("second"), "attach start drain ");
}

TEST(a_failed_write_is_not_blamed_on_the_source_that_met_it) {
  throw_failure = [] { throw WriteFailure("The disk is full."); };
  Process& process = Process::start("first drain");
  EXPECT_EQ(unit::error_of([&] { process.round(true); }), "The disk is full.");
  process.recorder.write();
  EXPECT_EQ(process.file.facts(), Lines{});
}

TEST(the_other_sources_are_stopped_and_drained_while_the_cuda_thread_hangs) {
  Process& process = Process::start();
  process.round(true);
  gpu_hangs = true;
  EXPECT(!process.sources.cuda_thread().ask(Flush::plain, 0s));
  while (flushing_thread.load() == std::thread::id()) std::this_thread::yield();
  EXPECT(flushing_thread.load() != std::this_thread::get_id());

  process.sources.follow([] { return false; });
  process.sources.drain({Drain::Occasion::round, 1s});
  EXPECT_EQ(calls_of("second"), "attach start drain stop drain ");
  EXPECT(process.sources.is_tracing());

  gpu_hangs = false;
  gpu_hangs.notify_all();
  process.round(false);
  EXPECT_EQ(calls_of("gpu"), "start drain drain flush stop drain ");
}

TEST(sources_that_were_stopped_for_good_do_not_start_again) {
  Process& process = Process::start();
  process.round(true);
  process.sources.stop_for_good();
  process.sources.start_for_trigger();
  process.round(true);
  EXPECT_EQ(calls_of("first"), "attach start drain silence stop drain ");
  EXPECT_EQ(calls_of("gpu"), "start drain stop drain ");
}

}  // namespace sources_test
