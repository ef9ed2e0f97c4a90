// Small timelines, written by hand. Times are in microseconds.
#pragma once

#include "core/analysis/ranges/range_table.hpp"
#include "core/model/stack.hpp"

namespace unit {

using namespace gpu_profile;

// Two kinds of slice that the product does not know. They show what a new row of the table gets for nothing.
inline constexpr auto pause_category = static_cast<Category>(slice_categories.size());
inline constexpr auto operator_category = static_cast<Category>(slice_categories.size() + 1);
inline constexpr std::array pause_arguments{SliceArgument{"generation"},
                                            SliceArgument{"cause", ArgumentType::text}};
inline constexpr std::array operator_arguments{SliceArgument{"flops"},
                                               SliceArgument{"shapes", ArgumentType::text}};

inline std::span<const CategoryDescription> categories_with_new_kinds() {
  static const auto all = [] {
    std::vector rows(slice_categories.begin(), slice_categories.end());
    rows.push_back({pause_category, "pause", "pauses", SliceList::own, Kept::whole, pause_arguments});
    rows.push_back(
        {operator_category, "operator", "operators", SliceList::own, Kept::in_pieces, operator_arguments});
    return rows;
  }();
  return all;
}

class TimelineMaker {
 public:
  explicit TimelineMaker(size_t threads = 1) {
    timeline_.window = {0s, 1h};
    timeline_.categories = categories_with_new_kinds();
    for (uint32_t thread = 0; thread < threads; ++thread)
      timeline_.threads.push_back({thread, "", thread == 0});
  }

  void range(const std::string& name, int start, int end, Index thread = 0) {
    timeline_.ranges.push_back({{start * 1us, end * 1us}, name_index(name), thread, 0, Category::nvtx_range});
  }

  // They have to come by start.
  void framework_range(const std::string& name, int start, int end, Index thread = 0, bool is_async = false) {
    Slice made{{start * 1us, end * 1us}, name_index(name), thread, 0, Category::framework_range};
    if (is_async) arguments_.set(made, {1}, timeline_);
    timeline_.list_of(made.category).push_back(made);
  }

  // Of one of the two new kinds. Those of a kind have to come by start.
  void slice(Category category, const std::string& name, int start, int end, uint64_t number,
             const std::string& text) {
    Slice made{{start * 1us, end * 1us}, name_index(name), 0, 0, category};
    arguments_.set(made, {number, name_index(text)}, timeline_);
    timeline_.list_of(category).push_back(made);
  }

  void mpi_call(const std::string& name, int start, int end, uint64_t communicator) {
    Slice made{{start * 1us, end * 1us}, name_index(name), 0, 0, Category::mpi_call};
    arguments_.set(made, {communicator}, timeline_);
    timeline_.ranges.push_back(made);
  }

  // One that launches nothing.
  void call(const std::string& name, int start, int end) {
    other_calls_.push_back({{start * 1us, end * 1us}, name_index(name)});
  }

  struct Seen {
    Stack stack;
    recording::ThreadState state = recording::ThreadState::running;
    Index thread = 0;
    uint8_t marks = 0;
    std::string object{};
    uint64_t ran = 0, queued = 0;  // in tenths
  };

  void sample(int at, int length, const Seen& seen) {
    Index node = 0;
    for (const Frame& frame : seen.stack) {
      const StackNode wanted{node, name_index(frame.function), name_index(frame.file), frame.line,
                             frame.is_native};
      auto& nodes = timeline_.stacks;
      node = static_cast<Index>(std::find(nodes.begin() + 1, nodes.end(), wanted) - nodes.begin());
      if (node == nodes.size()) nodes.push_back(wanted);
    }
    Slice made{{at * 1us, (at + length) * 1us}, 0, seen.thread, 0, Category::sample};
    arguments_.set(
        made,
        {node, static_cast<uint64_t>(seen.state), seen.marks, name_index(seen.object), seen.ran, seen.queued},
        timeline_);
    timeline_.list_of(Category::sample).push_back(made);
  }

  // It is launched in a call that takes 1 us.
  GpuWork& work(const std::string& name, int launched, int start, int end, Index thread = 0,
                WorkKind kind = WorkKind::compute) {
    timeline_.calls.push_back(
        {{launched * 1us, (launched + 1) * 1us}, name_index("cudaLaunchKernel"), thread});
    const Index index = name_index(name);
    timeline_.configs.resize(timeline_.names.size());
    timeline_.configs[index] = {index, kind};
    return timeline_.work.emplace_back(GpuWork{{start * 1us, end * 1us}, index, 0, 7, 0, kind});
  }

  // One that runs for 5 us, just after its launch.
  void kernel(const std::string& name, int launched, Index thread = 0) {
    work(name, launched, launched + 2, launched + 7, thread);
  }

  [[nodiscard]] Timeline make() const {
    Timeline made = timeline_;
    const auto by_start = [](const auto& a, const auto& b) { return a.span.start < b.span.start; };
    made.calls.insert(made.calls.end(), other_calls_.begin(), other_calls_.end());
    for (auto& [category, slices] : made.own_lists) std::stable_sort(slices.begin(), slices.end(), by_start);
    std::stable_sort(made.calls.begin(), made.calls.end(), by_start);
    for (size_t work = 0; work < made.work.size(); ++work) {
      const Slice& call = timeline_.calls[work];
      const auto same = [&](const Slice& other) {
        return other.span == call.span && other.thread == call.thread;
      };
      made.work[work].launch =
          static_cast<Index>(std::find_if(made.calls.begin(), made.calls.end(), same) - made.calls.begin());
    }
    std::stable_sort(made.work.begin(), made.work.end(), by_start);
    std::stable_sort(made.ranges.begin(), made.ranges.end(), by_start);
    return made;
  }

 private:
  Index name_index(const std::string& name) {
    const auto found = std::find(timeline_.names.begin(), timeline_.names.end(), name);
    if (found != timeline_.names.end()) return static_cast<Index>(found - timeline_.names.begin());
    timeline_.names.push_back(name);
    return size_of(timeline_.names) - 1;
  }

  Timeline timeline_;
  std::vector<Slice> other_calls_;
  ArgumentStore arguments_;
};

inline std::vector<RangeRow> range_table(const Timeline& timeline, Category category = Category::nvtx_range) {
  const RangeTree tree = build_range_tree(timeline, category);
  RangeSums sums(timeline, tree);
  sums.add(timeline);
  sums.add_counters(timeline, CounterIntegrator(timeline));
  return std::move(sums).table(timeline.names);
}

}  // namespace unit
