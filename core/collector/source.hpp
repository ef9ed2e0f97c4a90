// What the hub asks of a source of events. Each source is a folder in sources/, and a line in
// source_table.cpp.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/collector/cuda_thread.hpp"
#include "core/collector/pulse_parts.hpp"
#include "core/collector/recorder.hpp"
#include "core/collector/threads_now.hpp"
#include "core/collector/window_gate.hpp"
#include "core/vendor/device_watch.hpp"

namespace gpu_profile {

class SourceSet;

// What the hub lends to its sources, for as long as the process lives. They use it only while they attach,
// and on the recording thread.
struct Hub {
  const Session& session;
  const Settings& settings;
  Recorder& recorder;
  const WindowGate& gate;
  const DeviceWatch& devices;
  const SourceSet& sources;
  // Takes the ordinals of the GPUs that have had work. The first GPU in use opens the recording.
  std::function<void(const std::vector<uint32_t>&)> watch_devices;
  // Whether the process is about to exit, or has outlived the job.
  std::function<bool()> is_ending{};
};

struct Drain {
  enum class Occasion : uint8_t {
    round,  // every 50 ms, or once for each pulse while nothing is traced
    write,  // a round that began with a flush, and ends with a write
    last,   // the process may be gone after it
  } occasion;
  // How long a source may go on reading before it leaves the rest for the next time.
  Time timeout;
};

// Unless it says otherwise, each function is called on the recording thread, or inside cuInit before that
// thread exists. It must neither call CUDA nor wait for a thread that does.
//
// A source fails by throwing, a CollectorProblem if it knows the cause and the fix. The recording then has a
// problem that says so; the source is stopped, drained once more and finished; and the others go on.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Tracing goes on shortly before a window, and off after it. One of the two is called inside cuInit.
  virtual void start() {}
  virtual void stop() {}

  // On a thread of the program that has opened a window unforeseen, some time before `start`. For a source
  // that costs too much to be on while it waits for that.
  virtual void start_at_once() {}

  // Moves what it has gathered into the hub's recorder, window open or not. Until the recorder is open, rows
  // only pile up in memory, so a source with many leaves them where they are.
  virtual void drain(const Drain& drain) = 0;

  // All of its events before this instant have been drained. The default suits a source that holds none back.
  [[nodiscard]] virtual Ticks whole_until() { return UINT64_MAX; }

  // The last thing inside cuInit, when all sources have attached and have been started or stopped.
  virtual void before_cuda_runs() {}

  // On a thread of the program, as it exits: for what cannot be read safely from ours.
  virtual void look_at_program() {}

  // For gpu-profile stacks, from the source that samples them: a fresh look, which takes a few milliseconds.
  virtual std::optional<ThreadsNow> look_at_threads(Time /*timeout*/) { return std::nullopt; }

  // Before each pulse, window open or not.
  virtual void add_to_pulse(PulseParts& /*parts*/) {}

  // After its last drain.
  virtual void finish() {}

  // The recording thread has a table of descriptors of its own, and takes only these along from cuInit.
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }
  // Closes them, when nothing more will be recorded. It may be called twice, and in the child of a fork.
  virtual void hang_up() {}
};

// A source that has to call CUDA or CUPTI, which a hung program can block for ever. Its start, stop and flush
// are called on the CUDA thread; start also on the program's thread, so that no launch is missed.
class GpuSource : public Source {
 public:
  // From any thread, and without waiting: whether it has been started and not stopped.
  [[nodiscard]] virtual bool is_started() const = 0;

  // Asks the GPU for its records, which the next drain then finds.
  virtual void flush(Flush flush) = 0;

  // Which flush it needs before the next write.
  virtual Flush flush_wanted() = 0;

  // Whether records of launched work have yet to come.
  virtual bool awaits_gpu() = 0;

  // Throws if it has failed on a thread of the program.
  virtual void check() const = 0;
};

struct SourceType {
  // What it records, and the kind of the problem if it throws something other than a CollectorProblem.
  const char* records;
  const char* problem_kind;
  // Is called inside cuInit, on the program's thread. Returns null if this process does not need the source.
  std::unique_ptr<Source> (*attach)(Hub& hub);
  // For a source that the program's threads call: makes them record nothing, at once and without a lock. It
  // is also called where the source never attached, and in the child of a fork.
  void (*silence)() = nullptr;
};

// In the order in which they are attached and drained.
std::span<const SourceType> source_table();

}  // namespace gpu_profile
