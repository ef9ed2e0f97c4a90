// What one process did inside the window. Times are on the job's common clock.
//
// A timeline that is too large for memory comes in two forms. Its outline has all communication and the
// slices that are kept whole, such as ranges, with the other work merged. Its pieces have the work, the
// samples and the other slices, such as CUDA calls, in full, and are read one at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/memory_events.hpp"
#include "core/model/slices.hpp"
#include "core/recording/records.hpp"

namespace gpu_profile {

enum class WorkKind : uint8_t { compute, communication, copy };

inline bool is_host_memory(recording::Memory memory) {
  using recording::Memory;
  return memory == Memory::pageable || memory == Memory::pinned || memory == Memory::host;
}

// A kernel with its launch configuration, or a kind and size of copy. No two are equal.
struct WorkConfig {
  Index name = 0;
  WorkKind kind = WorkKind::compute;
  recording::LaunchConfig launch{};  // its ids are 0
  uint64_t bytes = 0;
  recording::Memory from = recording::Memory::unknown, to = recording::Memory::unknown;
  uint32_t merged = 0;      // for a run of kernels, how many; `bytes` is then their threads
  uint32_t stands_for = 1;  // in an outline: how many pieces of work

  [[nodiscard]] bool touches_host() const { return is_host_memory(from) || is_host_memory(to); }
  [[nodiscard]] uint64_t kernels() const { return kind == WorkKind::copy ? 0 : std::max(merged, 1U); }
};

struct GpuWork {
  Interval span;  // whole, also where it reaches past the window
  Index config = 0;
  Index launch = no_index;  // in Timeline::calls; while it is being read, the correlation id
  uint32_t stream = 0;
  uint16_t device = 0;
  WorkKind kind = WorkKind::compute;
  bool finished = true;
};

// Work that a forced flush returned with no times. It may have been running.
struct AbandonedWork {
  Time flushed{0};
  Index config = 0;
  uint32_t correlation = 0;
};

// A call of NCCL that moves data; see recording::NcclCall.
struct NcclCall {
  Time time{0};
  Index name = 0;
  Index thread = 0;
  uint64_t communicator = 0, sequence = 0, bytes = 0;
  int32_t peer = -1;
  bool finished = false;  // a kernel that carries it has
  int32_t device = -1;    // the GPU that it is for, if that is known
  // Once the timeline is loaded, `sequence` counts the calls of that GPU alone, and this is 0.
  uint64_t on_other_gpus = 0;
  uint32_t capture = 0, group = 0;  // see recording::ReplayedCall; 0 for a call outside a graph
  int32_t root = -1;                // its rank in the communicator
};

// One of NCCL's kernels in one launch of a graph.
struct GraphKernel {
  Time start{0};
  uint32_t stream = 0;
  uint16_t device = 0;
  uint32_t node = 0;  // see recording::Kernel

  [[nodiscard]] bool is(const GpuWork& work) const {
    return start == work.span.start && stream == work.stream;
  }
};

// The launch of a kernel that carries the calls from `first` up to `end`.
struct NcclLaunch {
  Index launch = 0;
  Index first = 0, end = 0;
  uint32_t part = 0;                      // counts the kernels of those same calls
  std::optional<GraphKernel> in_graph{};  // which of the launch's kernels it is
};

// From `time` on, what is launched into `stream` waits for all that had been launched into `awaited` before
// `marked`. Those are the times of the calls, such as cudaStreamWaitEvent and cudaEventRecord.
struct StreamWait {
  Time time{0}, marked{0};
  uint32_t stream = 0, awaited = 0;  // as in GpuWork
};

// See recording::ClockReading.
struct GpuClock {
  Time time{0};
  uint32_t sm_clock_mhz = 0;
  uint8_t throttling = 0;
};

// See recording::MpiMessage.
struct MpiMessage {
  Time time{0}, posted{0};  // the starts of its call, and of the one that posted it
  Time counted_since{0};
  uint64_t communicator = 0, channel = 0, sequence = 0, bytes = 0;
  int size = 0;
  recording::MessageRole role = recording::MessageRole::unknown;
  bool completes = false;
};

struct Thread {
  uint32_t id = 0;
  std::string name;
  bool is_main = false;
  uint32_t child = 0;  // the pid of the child process that it is of, or 0
};

// A frame, with those that called it. No two are equal.
struct StackNode {
  Index caller = 0;              // an earlier node; 0 for the outermost frame
  Index function = 0, file = 0;  // in Timeline::names
  uint32_t line = 0;
  bool is_native = false;

  auto operator<=>(const StackNode&) const =
      default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads it
};

struct CounterTrack {
  std::string name, unit;
  recording::CounterKind kind = recording::CounterKind::level;
  uint16_t device = 0;
  std::vector<Interval> spans{};  // of its samples: in order, not empty, and not overlapping
  std::vector<float> values{};
};

struct Timeline {
  Interval window;
  Interval whole_launches{-never, never};  // the window has all of the work that was launched in this time
  Time untimed_from = never;               // what was launched from then on may be missing, as behind a hang
  Interval share{-never, never};           // of a piece: the time that it stands for
  std::optional<IntervalSet> outlined;     // of an outline: the time in which it lacks calls, and merges work
  bool lacks_chunks = false;               // some had the right checksums and could not be decoded
  std::vector<std::string> names;          // demangled; no two are equal
  std::vector<Thread> threads;
  std::vector<WorkConfig> configs;
  std::vector<StackNode> stacks{StackNode()};  // the first stands for no stack
  std::vector<GpuWork> work;                   // by start
  // These may begin before the window, since the work in it may have been launched there.
  std::vector<Slice> calls;                          // by start
  std::vector<Slice> ranges;                         // by start, the outer one first
  std::map<Category, std::vector<Slice>> own_lists;  // each by start, the outer one first
  std::vector<uint64_t> argument_values{0};          // see Slice::arguments
  std::vector<NcclCall> nccl_calls;                  // those of one launch are together
  std::vector<NcclLaunch> nccl_launches;             // by launch, and then by start
  std::vector<GraphKernel> graph_kernels;            // only while it is being read
  std::vector<StreamWait> stream_waits;              // by time; in the outline, and not in the pieces
  std::vector<MpiMessage> mpi_messages;              // in the outline; a thread's are in order
  std::map<uint32_t, std::vector<GpuClock>> clocks;  // in the outline; by device, and then by time
  std::vector<AbandonedWork> never_started;
  std::vector<CounterTrack> counters;
  MemoryEvents memory;  // in the pieces; the outline has only what the page shows
  std::span<const CategoryDescription> categories = slice_categories;  // tests add kinds of their own

  [[nodiscard]] const CategoryDescription& describe(Category category) const {
    return categories[static_cast<size_t>(category)];
  }
  // The list that holds the slices of that category, and perhaps of others.
  std::vector<Slice>& list_of(Category category);
  [[nodiscard]] const std::vector<Slice>& slices_of(Category category) const;
  // Calls `visit` with each list of slices and which one it is, in the order of SliceList.
  void for_each_list(const auto& visit) { for_each_list_of(*this, visit); }
  void for_each_list(const auto& visit) const { for_each_list_of(*this, visit); }
  // Counts the GPU work, the slices and the events about memory.
  [[nodiscard]] size_t event_count() const;

  // Calls `visit` with the description and the value of each argument that the slice has.
  void for_each_argument(const Slice& slice, const auto& visit) const {
    Index next = slice.arguments;
    for (const SliceArgument& one : describe(slice.category).arguments) {
      if (one.type == ArgumentType::correlation) {
        visit(one, uint64_t{slice.correlation});
      } else if (next != 0) {
        visit(one, argument_values[next++]);
      }
    }
  }
  // Returns 0 if the slice does not have it.
  [[nodiscard]] uint64_t argument(const Slice& slice, std::string_view name) const;

  [[nodiscard]] const std::string& name_of(const GpuWork& item) const {
    return names[configs[item.config].name];
  }
  [[nodiscard]] Time launch_time(const GpuWork& item) const {
    return item.launch == no_index ? item.span.start : calls[item.launch].span.start;
  }
  // Null if no recorded call of NCCL launched it.
  [[nodiscard]] const NcclLaunch* nccl_launch_of(const GpuWork& item) const;
  // By correlation id; the time of the flush where the launch is not known.
  [[nodiscard]] std::map<uint32_t, Time> launches_of_abandoned() const;

 private:
  static void for_each_list_of(auto& timeline, const auto& visit) {
    visit(SliceList::ranges, timeline.ranges);
    for (auto& [category, slices] : timeline.own_lists) visit(SliceList::own, slices);
    visit(SliceList::calls, timeline.calls);
  }
};

// Stores the arguments of one timeline's slices, and equal ones only once.
class ArgumentStore {
 public:
  // Takes one value for each of the category's arguments other than a correlation, in their order. Once the
  // timeline has no room for more values, a slice with new ones is left without arguments.
  void set(Slice& slice, std::initializer_list<uint64_t> values, Timeline& timeline);

 private:
  std::map<std::vector<uint64_t>, Index> places_;
  std::vector<uint64_t> key_;
};

// Calls its argument with each piece in turn; a small timeline is its own only piece. All work of one piece
// ends before that of the next starts, and each has the names, configurations, threads, stacks and argument
// values of those before it.
using PieceVisitor = std::function<void(const Timeline& piece)>;
using PieceReader = std::function<void(const PieceVisitor&)>;

template <class Items>
Index size_of(const Items& items) {
  return static_cast<Index>(items.size());
}

}  // namespace gpu_profile
