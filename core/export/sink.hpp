// What an export is given. The walker goes through a rank's events and tells them to a sink, which writes
// them in one format. A sink never sees the timeline. It passes all the user's text through printable(), so
// that what it writes is valid UTF-8 with no control characters.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <set>

#include "core/export/meeting_part.hpp"
#include "core/model/communicators.hpp"
#include "core/model/ranks.hpp"
#include "core/model/timeline.hpp"
#include "core/session/session.hpp"

namespace gpu_profile {
struct Partition;
}

namespace gpu_profile::exporting {

struct ExportedRank {
  const RankIdentity& identity;
  const ProcessInfo& process;
  const CommunicatorRanks& communicator_ranks;
};

using ExportedRanks = std::map<Rank, ExportedRank>;

// A stretch that the report names, or an instant if it has no length.
struct JobMark {
  enum class Kind : uint8_t { phase, step, finding, alert };

  Kind kind = Kind::phase;
  std::string name;
  Interval span;
  std::string text{};
  std::vector<Rank> ranks{};  // that it is about; none for all

  [[nodiscard]] std::string_view category() const {
    return std::array{"phase", "step", "finding", "alert"}.at(static_cast<size_t>(kind));
  }
};

// What is summed under a stack. All but `kernels` are nanoseconds.
enum class Measure : uint8_t { gpu, idle, host, kernels };
inline constexpr std::array<std::string_view, 4> measure_names{"gpu", "idle", "host", "kernels"};

struct ExportedJob {
  Session session;
  int expected_ranks = 0;
  ExportedRanks ranks;  // also those that are not asked for, so that ids do not depend on what is
  std::span<const CategoryDescription> categories = slice_categories;  // as in its timelines
  bool may_have_operators = true;
  std::set<Rank> wanted{};
  std::optional<Measure> measure{};  // if the user chose one
  // These are only worked out for a format that asks for them.
  std::vector<JobMark> marks{};
  std::span<const ExportedCommunicator> communicators{};
  size_t parts_left_out = 0;  // of messages and collectives
  std::span<const HostInfo> hosts{};

  // The instant from which a format that has no negative times counts. On wall clocks a rank may seem to
  // start before the launch.
  [[nodiscard]] Time origin() const {
    Time earliest{0};
    for (const auto& [number, rank] : ranks) earliest = std::min(earliest, rank.process.alive.start);
    return earliest;
  }
};

// ---- The events. What they point at lasts for the call, but threads, names and configurations last for the
// whole rank.

// Something that many events of a rank share, with a small number by which a sink can remember it.
template <class Value>
struct Shared {
  Index id = no_index;
  const Value* value = nullptr;

  explicit operator bool() const { return value != nullptr; }
  const Value& operator*() const { return *value; }
  const Value* operator->() const { return value; }
};

using Name = Shared<std::string>;

// Remembers what a sink has made of shared things, such as a name with its quotes.
template <class Made>
class Memo {
 public:
  // Calls `make` with the thing the first time. The result is valid until the next call.
  template <class Value>
  const Made& of(Shared<Value> shared, const auto& make) {
    if (shared.id >= made_.size()) made_.resize(shared.id + size_t{1});
    std::optional<Made>& made = made_[shared.id];
    if (!made) made = make(*shared);
    return *made;
  }

 private:
  std::vector<std::optional<Made>> made_;
};

// Where on the host a slice lies, or where GPU work was launched.
struct Origin {
  Shared<Thread> thread{};   // none for work whose launch was not recorded
  uint32_t correlation = 0;  // of a CUDA call: from 1, and unique in the rank; else 0
  Name range{};              // the innermost one around it, if there is one
};

// The rank's part in the collective that a kernel or a call of MPI carries out.
struct CollectivePart {
  std::string_view name;
  Interval span;
  Time last_arrival{0};  // it waits from its start until then, and transfers after
  bool matched = false;  // the other ranks are known, and so is that time
  int ranks = 0;         // 0 if unknown
  uint64_t bytes = 0;    // 0 if unknown, and for all but the first kernel of a collective
  std::span<const MeetingPart> meetings{};

  [[nodiscard]] Time wait() const { return Interval{span.start, last_arrival}.length(); }
};

struct Argument {
  std::string_view name;
  uint64_t number = 0;
  Name text{};  // if there is one, it is the value
};

// An arrow from a call to work that it launched, and which starts no earlier than the call.
struct LaunchArrow {
  Index call = 0;
  uint32_t id = 0;  // from 1, and unique in the rank
};

// A step as the stretch of the host's time that holds its launches.
struct WalkedStep {
  size_t number = 0;  // from 0
  Interval span;
  Shared<Thread> thread;
};

struct SliceEvent {
  const CategoryDescription& category;
  Name name;
  Interval span;
  bool ended = true;
  Origin origin;
  std::span<const Argument> arguments{};  // but for the correlation, which is in `origin`
  const CollectivePart* collective = nullptr;
  std::span<const LaunchArrow> flows{};
  uint64_t communicator = 0;  // of a blocking collective of MPI
  bool is_async = false;      // of one of PyTorch's ranges
};

struct CarriedCall {
  Name name;
  const NcclCall* call = nullptr;
};

struct WorkEvent {
  Shared<WorkConfig> config;
  Name name;
  Interval span;
  bool finished = true;
  Stream stream;
  Origin launch;
  uint32_t flow = 0;  // the id of the flow that ends here, or 0
  const CollectivePart* collective = nullptr;
  std::span<const CarriedCall> nccl_calls{};  // only with the first kernel that carries them
};

// One counter of one GPU. It has at least one sample.
struct CounterEvent {
  const std::string& name;
  const std::string& unit;
  uint16_t device = 0;
  std::span<const Interval> spans;
  std::span<const float> values;
  std::span<const uint64_t> counts{};  // in place of the values, where a float has too few digits

  [[nodiscard]] double value_at(size_t sample) const {
    return counts.empty() ? double{values[sample]} : static_cast<double>(counts[sample]);
  }
  // With no more digits than it has.
  [[nodiscard]] std::string text_at(size_t sample) const {
    return counts.empty() ? fmt::format("{}", values[sample]) : std::to_string(counts[sample]);
  }
};

// Something to show on a track of its own, such as a frame of the sampled stacks. Those of one track come by
// start, and nest. One with no length is an instant.
struct NoteEvent {
  const std::string& track;
  std::string_view category;
  const std::string& name;
  Interval span;
  std::span<const Argument> arguments{};
};

// The allocator's totals from an instant on.
struct AllocatorEvent {
  Time time{0};
  uint16_t device = 0;
  int64_t change = 0;  // of what is allocated
  uint64_t allocated = 0, reserved = 0;
};

// The sums under one stack of one thread.
struct StackEvent {
  std::span<const Shared<Frame>> frames;  // the outermost first
  Shared<Thread> thread;                  // none for work whose launch was not recorded
  std::string_view kind;                  // the thread's state, or the kind of GPU work; empty if not known
  std::array<int64_t, measure_names.size()> sums{};

  [[nodiscard]] int64_t operator[](Measure measure) const { return sums.at(static_cast<size_t>(measure)); }
};

// Takes the events of one rank. The walker calls the functions in the order in which they stand here.
class Sink {
 public:
  // What takes time to work out is only given to a sink that asks for it.
  struct Needs {
    bool steps = false;
    bool slices_by_start = false;  // and not one list after the other, each by start
    bool flows = false;            // SliceEvent::flows
    bool gpu_time = false;
    bool clocks = false;  // as counters
    bool notes = false;
    bool allocator = false;
    bool stacks = false;
    bool ties = false;  // the messages of MPI and the waits between streams, as they were recorded
  };

  virtual ~Sink() = default;
  [[nodiscard]] virtual Needs needs() const { return {}; }

  // These two give all the rank's tracks, also those that have no event in the stretch that is exported.
  // Threads come in the order of their ids as shared things, from 0.
  virtual void add_thread(Shared<Thread> /*thread*/) {}
  virtual void add_stream(Stream /*stream*/) {}
  // There are none if the program's own ranges mark its steps as PyTorch's profiler does.
  virtual void add_step(const WalkedStep& /*step*/) {}
  // A sink has to take slices of any category, also of one that was added after it was written.
  virtual void add_slice(const SliceEvent& slice) = 0;
  virtual void end_slices() {}
  // By start.
  virtual void add_work(const WorkEvent& work) = 0;
  virtual void end_work() {}
  virtual void add_counter(const CounterEvent& counter) = 0;
  // How the window's time divides, for each GPU that has had work.
  virtual void add_gpu_time(uint16_t /*device*/, const Partition& /*partition*/) {}
  virtual void add_note(const NoteEvent& /*note*/) {}
  virtual void add_allocator_level(const AllocatorEvent& /*level*/) {}
  virtual void add_stack(const StackEvent& /*stack*/) {}
  virtual void add_message(const MpiMessage& /*message*/) {}
  virtual void add_stream_wait(const StreamWait& /*wait*/) {}
  virtual void finish() {}
};

// One export of a job.
class Exporter {
 public:
  virtual ~Exporter() = default;

  // Whether each sink has to be gone before the next is made, in the order of the ranks.
  [[nodiscard]] virtual bool is_serial() const { return false; }
  // Called once for each rank; unless it is serial, on several threads at once and in no order. `span` is
  // what is exported of the window. A sink is made, used and destroyed on one thread.
  virtual std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval span) = 0;
  // Completes the result, after the last sink has gone.
  virtual void finish() {}
  // Then, what the user has to know to read the result; or nothing.
  [[nodiscard]] virtual std::string remark() const { return {}; }
};

// "thread 4182 python".
inline std::string thread_title(const Thread& thread) {
  return fmt::format("thread {}{}{}", thread.id, thread.name.empty() ? "" : " ", thread.name);
}

inline bool is_memset(const WorkConfig& config) {
  return config.from == recording::Memory::fill;
}

inline bool is_host_memory(recording::Memory memory) {
  return memory == recording::Memory::pageable || memory == recording::Memory::pinned ||
         memory == recording::Memory::host;
}

// The word for GPU work that stands where a slice has the name of its category.
inline std::string_view category_name(const WorkConfig& config) {
  return config.kind != WorkKind::copy ? "kernel" : is_memset(config) ? "memset" : "copy";
}

}  // namespace gpu_profile::exporting
