#include "core/collector/sources/streams/streams_source.hpp"

#include <cerrno>
#include <cstring>
#include <tuple>

#include "core/base/self.hpp"
#include "core/collector/driver_calls.hpp"
#include "core/collector/event_pool.hpp"
#include "core/collector/source_set.hpp"

namespace gpu_profile {
namespace {

// For measuring what the waits cost.
constexpr const char* no_waits_variable = "GPU_PROFILE_NO_STREAM_WAITS";
// CU_STREAM_PER_THREAD
constexpr uintptr_t stream_of_thread = 2;

struct EventFunction {
  const char* name;
  bool waits;       // its arguments are then (stream, event, ...), and else (event, stream, ...)
  bool per_thread;  // the null stream stands for the thread's own
};

constexpr auto event_functions = std::to_array<EventFunction>({
    {"cuEventRecord", false, false},
    {"cuEventRecord_ptsz", false, true},
    {"cuEventRecordWithFlags", false, false},
    {"cuEventRecordWithFlags_ptsz", false, true},
    {"cuStreamWaitEvent", true, false},
    {"cuStreamWaitEvent_ptsz", true, true},
});

struct EventUse {
  Ticks time;
  uint64_t event;
  uint32_t stream_number;
  bool waits;
};

// None of these is ever destroyed, since the program's threads use events until the very end.
EventPool event_use_pool;
constinit thread_local EventPool::Cursor event_use_cursor{};
std::atomic<bool> records_event_uses{false}, streams_are_silenced{false};
int (*get_capture_status)(uintptr_t stream, int* status) = nullptr;
// The driver's number for a stream is also CUPTI's.
int (*get_stream_number)(uintptr_t stream, uint64_t* number) = nullptr;

void note_event_use(bool waits, uintptr_t stream, uintptr_t event) {
  // What is captured into a graph does not happen now. To ask for the stream's number would end the capture.
  int status = 0;
  uint64_t number = 0;
  if (get_capture_status(stream, &status) != driver_success || status != 0 ||
      get_stream_number(stream, &number) != driver_success)
    return;
  const EventUse use{ticks_now(), event, static_cast<uint32_t>(number), waits};
  std::byte* const place = event_use_pool.reserve(event_use_cursor, sizeof use);
  if (place == nullptr) return;
  std::memcpy(place, &use, sizeof use);
  event_use_pool.commit(event_use_cursor, sizeof use);
}

int call_event_function(const EventFunction& function, DriverFunction* real, const DriverWords& words) {
  const int result = std::apply(real, words);
  if (result != driver_success || !records_event_uses.load(std::memory_order_relaxed) ||
      streams_are_silenced.load(std::memory_order_relaxed))
    return result;
  const int callers_errno = errno;
  const uintptr_t stream = words[function.waits ? 0 : 1], event = words[function.waits ? 1 : 0];
  note_event_use(function.waits, stream == 0 && function.per_thread ? stream_of_thread : stream, event);
  errno = callers_errno;
  return result;
}

class StreamsSource final : public Source {
 public:
  explicit StreamsSource(Hub& hub) : hub_(hub) {}

  void start_at_once() override { records_event_uses = true; }
  void start() override { records_event_uses = is_started_ = true; }
  void stop() override { is_started_ = false; }

  // Until there is a recording they wait in the pool.
  void drain(const Drain& /*drain*/) override {
    // Set twice, since a thread of the program may open a window in between.
    if (!is_wanted()) records_event_uses = false;
    if (is_wanted()) records_event_uses = true;
    Recorder& recorder = hub_.recorder;
    if (!recorder.is_open()) return;
    event_use_pool.drain([&](uint32_t /*thread*/, std::span<const std::byte> bytes) {
      for (EventUse use{}; !bytes.empty(); bytes = bytes.subspan(sizeof use)) {
        std::memcpy(&use, bytes.data(), sizeof use);
        if (use.waits)
          recorder.batch().add(recording::EventWait{use.time, use.stream_number, use.event});
        else
          recorder.batch().add(recording::EventMark{0, use.stream_number, use.event, use.time});
      }
      recorder.write_if_large();
    });
    recorder.add_loss(recording::LossCause::gpu_backlog, event_use_pool.take_dropped());
  }

 private:
  [[nodiscard]] bool is_wanted() const { return is_started_ || hub_.sources.wants_tracing(); }

  Hub& hub_;
  std::atomic<bool> is_started_{false};
};

}  // namespace

// A profile is whole without the waits, so it is no failure if the driver is older than CUDA 12, or wrapped.
std::unique_ptr<Source> attach_streams_source(Hub& hub) {
  if (!hub.sources.may_trace() || environment_variable(no_waits_variable)) return nullptr;
  const std::optional<VendorLibrary> driver = mapped_driver();
  if (!driver || !driver->bind("cuStreamIsCapturing", get_capture_status) ||
      !driver->bind("cuStreamGetId", get_stream_number))
    return nullptr;
  if (!event_use_pool.release_cursors_at_exit()) throw_errno("cannot make a key for threads");
  event_use_pool.use(*new EventPool::Storage);
  if (!add_driver_hooks<event_functions, call_event_function>()) return nullptr;
  return std::make_unique<StreamsSource>(hub);
}

void silence_streams() {
  streams_are_silenced = true;
}

}  // namespace gpu_profile
