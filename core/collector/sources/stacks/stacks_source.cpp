#include "core/collector/sources/stacks/stacks_source.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <map>
#include <set>

#include "core/base/self.hpp"
#include "core/base/text.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/progress/progress_source.hpp"
#include "core/collector/sources/stacks/sampling_thread.hpp"
#include "core/collector/sources/threads/thread_state.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

// The variable is for tests; see docs/development.md.
constexpr int usual_sampling_rate = 100, highest_sampling_rate = 2000;
constexpr const char* sampling_rate_variable = "GPU_PROFILE_SAMPLE_HZ";
// For each such time without GPU work, the period grows by its usual length. It so stays at half a percent of
// the pause, and a hang of a day has 20,000 ticks.
constexpr Time idle_time_per_stretch = 2s;

// One for each GPU of a node, and the main thread's helpers. A thread no longer counts as one that launches
// when others have gone on without it for this long.
constexpr size_t most_launchers = 12;
constexpr Time launcher_lifetime = 30s;

// New frames and names may take this many bytes at once, as when a program starts or compiles, and then this
// many a second. Beyond that the rate is lowered, by one more step for each further part.
constexpr double most_name_bytes = 200'000, name_bytes_per_second = 1500, name_bytes_per_stretch = 5000;
// As they are compressed.
constexpr double bytes_of_frame = 4, bytes_of_character = 0.3;
// Times are multiples of this many ticks, which is 3 to 8 us, so that they compress.
constexpr Ticks sample_time_unit = 1 << 13;
// Some programs start new threads in every step.
constexpr size_t most_named_threads = 256;

Time sampling_period() {
  const auto rate = parse_number<int>(environment_variable(sampling_rate_variable).value_or(""));
  return Time(1s) / std::clamp(rate.value_or(usual_sampling_rate), 1, highest_sampling_rate);
}

class StacksSource final : public Source {
 public:
  explicit StacksSource(Hub& hub)
      : recorder_(hub.recorder),
        sampler_(*new SamplingThread(sampling_period(), hub.settings.native_stacks)) {
    launchers_[first_thread_] = monotonic_now();
  }

  void start() override {
    started_ = monotonic_now();
    steer();
  }
  void stop() override {
    started_.reset();
    steer();
  }
  void finish() override { sampler_.end(); }
  std::optional<ThreadsNow> look_at_threads(Time timeout) override {
    std::optional<ThreadsNow> threads = sampler_.look_at_all(timeout);
    if (threads) threads->launched = launching().last;
    return threads;
  }

  void add_to_pulse(PulseParts& parts) override { parts.looks = sampler_.take_pulsed_looks(); }

  void drain(const Drain& /*drain*/) override {
    if (!recorder_.is_open()) return;
    note_launchers();
    for (const SampledTick& tick : sampler_.take_ticks()) record(tick);
    for (const auto& [kind, text] : sampler_.problems()) {
      if (told_problems_.insert(kind).second) recorder_.add_problem({kind.c_str(), text});
    }
    sampler_.check();
    steer();
  }

 private:
  void note_launchers();
  void steer();
  void record(const SampledTick& tick);
  recording::Id id_of(const std::vector<KeptFrame>& frames);
  Ticks ticks_in(Time duration);

  Recorder& recorder_;
  SamplingThread& sampler_;
  // Until a launch is seen, the thread that starts CUDA is the best guess.
  const uint32_t first_thread_ = static_cast<uint32_t>(::syscall(SYS_gettid));
  const recording::Anchor created_ = take_anchor();
  double ticks_per_ns_ = 0;
  std::optional<Time> started_;
  std::map<uint32_t, Time> launchers_;  // when each was last seen to
  double name_bytes_ = 0;
  Time steered_ = monotonic_now();
  std::set<std::string> told_problems_;
  std::set<uint32_t> named_threads_;
};

// CUPTI's source is drained before this one, so its calls are in the batch.
void StacksSource::note_launchers() {
  const Time now = monotonic_now();
  uint32_t previous = 0;
  for (const recording::CudaCall& call : recorder_.batch().rows<recording::CudaCall>()) {
    if (std::exchange(previous, call.thread) != call.thread && call.thread != 0)
      launchers_[call.thread] = now;
  }
  for (const uint32_t thread : launching().threads) launchers_[thread] = now;
  if (previous == 0 && launching().threads.empty()) return;
  std::erase_if(launchers_, [&](const auto& launcher) {
    return now - launcher.second > launcher_lifetime || !cpu_time_of_thread(launcher.first);
  });
  while (launchers_.size() > most_launchers) {
    launchers_.erase(
        std::min_element(launchers_.rbegin(), launchers_.rend(), [](const auto& a, const auto& b) {
          return a.second < b.second;
        })->first);
  }
}

void StacksSource::steer() {
  const Time now = monotonic_now();
  const std::chrono::duration<double> passed = now - std::exchange(steered_, now);
  name_bytes_ = std::max(name_bytes_ - passed.count() * name_bytes_per_second, 0.0);
  SamplingThread::Steering steering{.is_on = started_ && recorder_.is_open()};
  if (recorder_.is_open()) steering.driver = launching().driver != 0 ? launching().driver : first_thread_;
  if (steering.is_on) {
    const Time idle = std::min(recorder_.time_without_work(), now - *started_);
    steering.idle_stretch = std::max<int64_t>(idle / idle_time_per_stretch, 1);
    steering.size_stretch +=
        static_cast<int64_t>(std::max(name_bytes_ - most_name_bytes, 0.0) / name_bytes_per_stretch);
  }
  for (const auto& [thread, seen] : launchers_) steering.launchers.push_back(thread);
  sampler_.steer(steering);
}

Ticks StacksSource::ticks_in(Time duration) {
  // Once the rate is known well enough it stays, so that equal durations have equal ticks.
  constexpr Time settled_after = 1s;
  double rate = ticks_per_ns_;
  if (rate == 0) {
    const recording::Anchor now = take_anchor();
    const Time passed(now.monotonic_ns - created_.monotonic_ns);
    rate = static_cast<double>(now.ticks - created_.ticks) / static_cast<double>(passed.count());
    if (passed > settled_after) ticks_per_ns_ = rate;
  }
  return (static_cast<Ticks>(rate * static_cast<double>(duration.count())) / sample_time_unit + 1) *
         sample_time_unit;
}

recording::Id StacksSource::id_of(const std::vector<KeptFrame>& frames) {
  recording::Dictionary& dictionary = recorder_.dictionary();
  recording::Id caller = 0;
  for (const KeptFrame& frame : frames) {
    caller = dictionary.id_of(recording::Frame{0, caller, dictionary.id_of(frame.function),
                                               dictionary.id_of(frame.file), frame.line,
                                               dictionary.id_of(frame.build_id), frame.address});
  }
  return caller;
}

// A write may make the dictionary forget, so no id is kept from one row to the next.
void StacksSource::record(const SampledTick& tick) {
  recording::Batch& batch = recorder_.batch();
  const size_t frames_before = batch.rows<recording::Frame>().size();
  const size_t strings_before = batch.rows<recording::String>().size();
  for (const KeptLook& look : tick.looks) {
    recording::ThreadSample row = look.sample;
    row.start = (tick.start + sample_time_unit / 2) / sample_time_unit * sample_time_unit;
    row.duration = ticks_in(look.duration);
    row.python = id_of(look.python);
    row.native = id_of(look.native);
    row.object = recorder_.dictionary().id_of(look.object);
    batch.add(row);
    if (named_threads_.size() >= most_named_threads || !named_threads_.insert(row.thread).second) continue;
    const std::string name =
        ThreadFiles(row.child != 0 ? static_cast<int>(row.child) : ::getpid(), row.thread).name();
    if (!name.empty())
      recorder_.add_facts({{recording::fact::thread_prefix + std::to_string(row.thread), name}});
  }
  // The look-back repeats its names each second, and has a bound of its own.
  if (!recorder_.looks_back()) {
    name_bytes_ +=
        bytes_of_frame * static_cast<double>(batch.rows<recording::Frame>().size() - frames_before);
    for (const recording::String& added : std::span(batch.rows<recording::String>()).subspan(strings_before))
      name_bytes_ += bytes_of_character * static_cast<double>(added.text.size());
  }
  recorder_.write_if_large();
}

}  // namespace

std::unique_ptr<Source> attach_stacks_source(Hub& hub) {
  if (hub.settings.no_stacks || !hub.sources.may_trace()) return nullptr;
  return std::make_unique<StacksSource>(hub);
}

}  // namespace gpu_profile
