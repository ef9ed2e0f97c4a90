// What a collector tells its agent a few times a second, whether or not a window is open. All of it costs the
// program next to nothing. Instants are on the host's monotonic clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/fields.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile {

inline constexpr Time pulse_period = 250ms;

// What a process's steps are told by. A later one is better, and replaces an earlier one when it appears.
enum class StepSign : uint8_t {
  none,
  graphs,       // the rhythm of its launches of CUDA graphs
  collectives,  // the rhythm of its calls of NCCL or MPI
  range,        // an NVTX range or a record_function that repeats
  optimizer,    // PyTorch's Optimizer.step
  given,        // the range that --gpu-profile-step names
};

// A call of a collective, which has the same communicator and sequence on all its members.
struct Arrival {
  uint64_t communicator = 0;  // 0 if there is no such call
  uint64_t sequence = 0;
  Time at{0};
};

// One step or, where there are too many for a pulse, several in a row. It lasts from the end of the step
// before.
struct PulsedStep {
  uint64_t number = 0;  // of the first, from 1; the numbers start again with each Vitals::numbering
  uint32_t count = 1;
  Time end{0};
  // These are sums over the `count` steps.
  Time length{0};
  Time waited{0};           // in calls of CUDA that wait for the GPU, but not in launches
  uint64_t launches = 0;    // of kernels and graphs
  bool is_traced = false;   // CUPTI was on for some of it
  Arrival first{}, last{};  // of the last of the steps; sends and receives do not count
};

// How many collectives the process has entered in a communicator, also through graphs.
struct Entered {
  uint64_t communicator = 0;
  uint64_t calls = 0;
  Time last{0};
  uint32_t size = 0;   // of the communicator; 0 if unknown
  std::string call{};  // the last one's name, such as "ncclAllReduce"

  void serialize(auto& archive) { archive(communicator, calls, last, size, call); }
};

// A Python frame has a function, a file and a line. A native one has its module as `file`, a build id and an
// address.
struct KeptFrame {
  std::string function, file;
  uint32_t line = 0;
  std::string build_id{};
  uint64_t address = 0;

  bool operator==(const KeptFrame&) const = default;
  void serialize(auto& archive) { archive(function, file, line, build_id, address); }
};

// The outermost frame comes first.
struct PulsedStack {
  std::vector<KeptFrame> python{}, native{};

  bool operator==(const PulsedStack&) const = default;
  void serialize(auto& archive) { archive(python, native); }
};

// A look at the thread that drives the GPU.
struct PulsedSample {
  Time at{0};
  uint32_t stack = 0;  // its place among the stacks of all pulses since the last that `forgets_stacks`
  recording::ThreadState state = recording::ThreadState::unknown;
  bool collects_garbage = false;
  bool waits_for_gpu = false;  // the process was in a call that counts as PulsedStep::waited
};

// PyTorch's allocator since the last pulse, in bytes.
struct AllocatorTotals {
  uint64_t lowest = 0, highest = 0;  // of what was allocated
  uint64_t reserved = 0;
  uint64_t refusals = 0;  // since the process began

  void serialize(auto& archive) { archive(lowest, highest, reserved, refusals); }
};

// What NVML last said of a GPU that the process uses. What it does not tell is empty.
struct GpuState {
  std::string uuid, name;
  uint32_t index = 0;  // as the reports number it
  std::optional<uint32_t> use_percent{}, sm_clock_mhz{}, max_sm_clock_mhz{}, celsius{};
  uint8_t throttling = 0;  // see recording::throttled_by
  std::optional<uint64_t> used_bytes{}, total_bytes{};
  std::optional<uint64_t> uncorrected_errors{};  // of its memory, since the driver was loaded
  uint32_t last_xid = 0;                         // of the critical errors since the process began
  uint64_t xids = 0;
  bool is_lost = false;  // it has fallen off the bus

  void serialize(auto& archive) {
    archive(uuid, name, index, use_percent, sm_clock_mhz, max_sm_clock_mhz, celsius, throttling, used_bytes,
            total_bytes, uncorrected_errors, last_xid, xids, is_lost);
  }
};

// How the process stands at the moment of a pulse.
struct Vitals {
  StepSign sign = StepSign::none;
  std::string step_name{};  // of the range, or of the first collective of the rhythm
  // It grows whenever the steps' numbers start again: for another sign, and seldom for a better reading of
  // the same one, as when two optimizers turn out to take turns. All steps so far are then sent anew.
  uint32_t numbering = 0;
  uint64_t steps = 0;
  bool is_in_step = false;  // the range that is a step is open; never for the other signs
  // When it last launched, came back from a wait for the GPU, called NCCL or MPI, allocated through PyTorch,
  // or had GPU work finish in a window. It is exact to a round of the collector. Nothing before the first.
  std::optional<Time> progressed{};
  // False where launches cannot be caught, so that a lack of progress means nothing.
  bool sees_launches = false;
  std::optional<Time> waits_since{};  // a thread is in a call that waits for the GPU, or stuck in a launch
  // The graphs launched since such a call last returned, and the most that one has ever waited for.
  uint64_t graphs_queued = 0, most_graphs_awaited = 0;
  // When it last read or wrote at least 1 MB within a second, our own recording aside.
  std::optional<Time> moved_data{};
  std::vector<Entered> entered{};  // the 16 communicators that it has used last
  bool has_peers = false;          // it has used sends or receives
  std::optional<AllocatorTotals> allocator{};
  std::vector<GpuState> gpus{};

  void serialize(auto& archive) {
    archive(sign, step_name, numbering, steps, is_in_step, progressed, sees_launches, waits_since,
            graphs_queued, most_graphs_awaited, moved_data, entered, has_peers, allocator, gpus);
  }
};

// The steps and samples are those since the last pulse that could be sent.
struct Pulse {
  // A collector forgets its stacks before it has more than this.
  static constexpr size_t most_stacks = 1024;

  Time at{0};
  Vitals vitals{};
  std::vector<PulsedStep> steps{};
  bool forgets_stacks = false;
  std::vector<PulsedStack> new_stacks{};
  std::vector<PulsedSample> samples{};
};

// As a collector_message::pulse.
Fields to_fields(const Pulse& pulse);
// Nothing if the message is malformed.
std::optional<Pulse> to_pulse(const Fields& message);

}  // namespace gpu_profile
