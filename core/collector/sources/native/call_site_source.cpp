#include "core/collector/sources/native/call_site_source.hpp"

#include <system_error>

#include "core/base/text.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/native/perf_snapshot.hpp"
#include "core/collector/sources/native/unwinder.hpp"
#include "core/collector/sources/python/find_python.hpp"
#include "core/collector/sources/threads/remote_memory.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

// Serves until the counter's real rate is known, which takes the second of these.
constexpr Ticks usual_tsc_millisecond = 2'500'000;
constexpr Time tick_rate_measuring_time = 10ms;

bool is_in_library(const unwinding::NativeFrame& frame, std::string_view name) {
  const std::string_view path = frame.module->path;
  return path.substr(path.rfind('/') + 1).starts_with(name);
}

// Why a running thread cannot be sampled, or nothing.
std::string perf_refusal() {
  const int error = unwinding::PerfSnapshots(0).error();
  if (error == 0) return "";
  const auto level = parse_number<int>(trim(read_small_file("/proc/sys/kernel/perf_event_paranoid")));
  return level > 2 ? "kernel.perf_event_paranoid is " + std::to_string(*level)
                   : "perf_event_open failed: " + std::generic_category().message(error);
}

class CallSiteSource final : public Source {
 public:
  CallSiteSource(Hub& hub, bool has_python) : recorder_(hub.recorder), is_wanted_(!has_python) {
    prepare_call_sites();
  }

  void start() override { switch_to(true); }
  void stop() override { switch_to(false); }

  void drain(const Drain& /*drain*/) override {
    if (!recorder_.is_open()) return;
    if (!std::exchange(has_probed_, true)) probe();
    if (!knows_rate_) measure_rate();
    drain_call_sites([this](const CallSite& site) { record(site); });
  }

 private:
  void switch_to(bool on) {
    is_started_ = on;
    catch_call_sites(on && is_wanted_ && reads_memory_ ? millisecond_ : 0);
  }

  void measure_rate() {
    const recording::Anchor now = take_anchor();
    const Time elapsed(now.monotonic_ns - began_.monotonic_ns);
    if (elapsed < tick_rate_measuring_time) return;
    millisecond_ = (now.ticks - began_.ticks) / static_cast<Ticks>(elapsed / 1ms);
    knows_rate_ = true;
    switch_to(is_started_);
  }

  // It is left to the recording thread, since the kernel may take milliseconds to open its first perf event.
  void probe() {
    reads_memory_ = may_read_memory();
    if (!reads_memory_) {
      throw CollectorProblem(
          "stacks-no-native",
          "There are no C, C++ or Fortran stacks, since a sandbox forbids the process to read its "
          "own memory. Allow the system call process_vm_readv in the container's seccomp profile.");
    }
    if (const std::string refusal = perf_refusal(); !refusal.empty()) {
      recorder_.add_facts({{recording::fact::perf_refusal, refusal}});
      is_wanted_ = true;
    }
    switch_to(is_started_);
  }

  void record(const CallSite& site) {
    unwinding::StackMemory stack(site.registers.get(unwinding::stack_pointer).value_or(0), site.stack);
    const auto [frames, is_whole] = unwinder_.unwind(site.registers, stack);
    const auto is_profilers = [&, &innermost = frames](const unwinding::NativeFrame& frame) {
      return frame.module == innermost.front().module || is_in_library(frame, "libcupti");
    };
    // The threads of CUPTI, of the driver and our own read the clock too.
    const auto outermost_own = std::find_if(frames.rbegin(), frames.rend(), [&](const auto& frame) {
      return !is_in_library(frame, "libc.") && !is_in_library(frame, "libc-") &&
             !is_in_library(frame, "libpthread") && !is_in_library(frame, "libcuda.");
    });
    if (outermost_own == frames.rend() || is_profilers(*outermost_own)) return;

    recording::Dictionary& dictionary = recorder_.dictionary();
    recording::Id id = 0;
    const auto end = std::make_reverse_iterator(std::find_if_not(frames.begin(), frames.end(), is_profilers));
    for (auto frame = frames.rbegin(); frame != end; ++frame) {
      // The thread may be in one of our hooks.
      if (frame->module == frames.front().module) continue;
      id = dictionary.id_of(recording::Frame{.caller = id,
                                             .file = dictionary.id_of(frame->module->path),
                                             .build_id = dictionary.id_of(frame->module->build_id),
                                             .address = frame->address});
    }
    namespace mark = recording::sample_mark;
    recorder_.batch().add(
        recording::ThreadSample{.start = site.time,
                                .thread = site.thread,
                                .native = id,
                                .marks = static_cast<uint8_t>(mark::call_site | (is_whole ? 0 : mark::cut))});
  }

  Recorder& recorder_;
  unwinding::Unwinder unwinder_;
  const recording::Anchor began_ = take_anchor();
  Ticks millisecond_ = ticks_are_tsc ? usual_tsc_millisecond : Time(1ms).count();
  bool knows_rate_ = !ticks_are_tsc;
  // Beside Python's stacks, call sites only make up for the samples that perf may not take.
  bool is_wanted_;
  bool reads_memory_ = !has_call_filter();  // until the probe, which a filter has to wait for
  bool is_started_ = false;
  bool has_probed_ = false;
};

}  // namespace

std::unique_ptr<Source> attach_call_site_source(Hub& hub) {
  if (!hub.sources.may_trace() || hub.settings.no_stacks) return nullptr;
  const bool has_python = cpython::find_python().runtime.has_value();
  if (has_python && !hub.settings.native_stacks) return nullptr;
  return std::make_unique<CallSiteSource>(hub, has_python);
}

}  // namespace gpu_profile
