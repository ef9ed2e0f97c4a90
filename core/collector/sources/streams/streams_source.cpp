#include "core/collector/sources/streams/streams_source.hpp"

#include <cerrno>
#include <cstring>
#include <tuple>

#include "core/base/self.hpp"
#include "core/collector/driver_calls.hpp"
#include "core/collector/event_pool.hpp"
#include "core/collector/source_set.hpp"
#include "core/collector/sources/cupti/cupti_source.hpp"

namespace gpu_profile {
namespace {

// For measuring what the waits cost.
constexpr const char* no_waits_variable = "GPU_PROFILE_NO_STREAM_WAITS";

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
std::atomic<bool> streams_are_silenced{false};
decltype(&cuStreamIsCapturing) get_capture_status = nullptr;
decltype(&cuCtxGetCurrent) get_current_context = nullptr;

// CUPTI's number, which is not always that of cuStreamGetId. It finds a default stream only in its context.
std::optional<uint32_t> number_of_stream(CUstream stream) {
  const bool is_default = stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  CUcontext context = nullptr;
  if (is_default && get_current_context(&context) != CUDA_SUCCESS) return std::nullopt;
  return cupti_stream_number(context, is_default ? nullptr : stream, stream == CU_STREAM_PER_THREAD);
}

void note_event_use(bool waits, CUstream stream, uint64_t event) {
  // What is captured into a graph does not happen now.
  CUstreamCaptureStatus status{};
  if (get_capture_status(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE) return;
  const std::optional<uint32_t> number = number_of_stream(stream);
  if (!number) return;
  const EventUse use{ticks_now(), event, *number, waits};
  std::byte* const place = event_use_pool.reserve(event_use_cursor, sizeof use);
  if (place == nullptr) return;
  std::memcpy(place, &use, sizeof use);
  event_use_pool.commit(event_use_cursor, sizeof use);
}

int call_event_function(const EventFunction& function, DriverFunction* real, const DriverWords& words) {
  const int result = std::apply(real, words);
  if (result != driver_success || streams_are_silenced.load(std::memory_order_relaxed) || !is_cupti_tracing())
    return result;
  const int callers_errno = errno;
  auto* stream = reinterpret_cast<CUstream>(words[function.waits ? 0 : 1]);
  if (stream == nullptr) stream = function.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  note_event_use(function.waits, stream, words[function.waits ? 1 : 0]);
  errno = callers_errno;
  return result;
}

class StreamsSource final : public Source {
 public:
  explicit StreamsSource(Recorder& recorder) : recorder_(recorder) {}

  // Until there is a recording they wait in the pool. Those that find it full leave no hole in the profile.
  void drain(const Drain& /*drain*/) override {
    if (!recorder_.is_open()) return;
    event_use_pool.drain([&](uint32_t /*thread*/, std::span<const std::byte> bytes) {
      for (EventUse use{}; !bytes.empty(); bytes = bytes.subspan(sizeof use)) {
        std::memcpy(&use, bytes.data(), sizeof use);
        if (use.waits)
          recorder_.batch().add(recording::EventWait{use.time, use.stream_number, use.event});
        else
          recorder_.batch().add(recording::EventMark{0, use.stream_number, use.event, use.time});
      }
      recorder_.write_if_large();
    });
  }

 private:
  Recorder& recorder_;
};

}  // namespace

// A profile is whole without the waits, so it is no failure if another library wraps these functions.
std::unique_ptr<Source> attach_streams_source(Hub& hub) {
  if (!hub.sources.may_trace() || environment_variable(no_waits_variable)) return nullptr;
  const std::optional<VendorLibrary> driver = mapped_driver();
  if (!driver || !driver->bind("cuStreamIsCapturing", get_capture_status) ||
      !driver->bind("cuCtxGetCurrent", get_current_context))
    return nullptr;
  if (!event_use_pool.release_cursors_at_exit()) throw_errno("cannot make a key for threads");
  event_use_pool.use(*new EventPool::Storage);
  if (!add_driver_hooks<event_functions, call_event_function>()) return nullptr;
  return std::make_unique<StreamsSource>(hub.recorder);
}

void silence_streams() {
  streams_are_silenced = true;
}

}  // namespace gpu_profile
