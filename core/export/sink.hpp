// What an export is given. The walker goes through a rank's events and tells them to a sink, which writes
// them in one format. A sink never sees the timeline. It passes all the user's text through printable(), so
// that what it writes is valid UTF-8 with no control characters.
#pragma once

#include <fmt/core.h>

#include <memory>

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

struct ExportedJob {
  Session session;
  int expected_ranks = 0;
  ExportedRanks ranks;  // also those that are not asked for, so that ids do not depend on what is
  std::span<const CategoryDescription> categories = slice_categories;  // as in its timelines
  bool may_have_operators = true;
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

struct Stream {
  uint16_t device = 0;
  uint32_t number = 0;

  [[nodiscard]] uint64_t key() const { return uint64_t{device} << 32 | number; }
  bool operator<(const Stream& other) const { return key() < other.key(); }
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

// Takes the events of one rank. The walker calls the functions in the order in which they stand here.
class Sink {
 public:
  // What takes time to work out is only given to a sink that asks for it.
  struct Needs {
    bool steps = false;
    bool slices_by_start = false;  // and not one list after the other, each by start
    bool flows = false;            // SliceEvent::flows
    bool gpu_time = false;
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
  virtual void finish() {}
};

// One export of a job.
class Exporter {
 public:
  virtual ~Exporter() = default;

  // Called once for each rank, on several threads at once and in no order. `span` is what is exported of the
  // window. A sink is made, used and destroyed on one thread.
  virtual std::unique_ptr<Sink> sink_for(const ExportedRank& rank, Interval span) = 0;
  // Completes the result, after the last sink has gone.
  virtual void finish() {}
};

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
