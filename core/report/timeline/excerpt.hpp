// One rank's events as the page's timeline holds them, within a budget.
#pragma once

#include "core/analysis/pass.hpp"
#include "core/report/timeline/plan.hpp"

namespace gpu_profile {

// What an event is. Many share one.
struct EventLabel {
  std::string name;
  std::string
      paint;  // a kernel's class, or "range", "call", "running" and so on; timeline/paints.ts has them
  std::vector<std::pair<std::string, std::string>> facts{};
  Index stack = 0, own_frame = 0;  // in Excerpt::frames

  void serialize(auto& archive) { archive(name, paint, facts, stack, own_frame); }
};

// An event, or several short ones. It then has the label of the longest.
struct Bar {
  Interval span;
  Time busy{0};  // the sum of their lengths
  Time wait{0};  // of that, what collectives waited; a single one does so first
  Index label = 0;
  uint32_t count = 1;
  uint32_t launch = 0;   // equal for a call and the work that it launched; 0 for neither
  uint32_t meeting = 0;  // in Excerpt::meetings

  void serialize(auto& archive) { archive(span, busy, wait, label, count, launch, meeting); }
};

// In the order in which a GPU's and a thread's lanes are shown. timeline/held.ts has the same names.
enum class LaneKind : uint8_t { stream, gpu_ranges, stack, state, slices, calls, mpi };

struct Lane {
  LaneKind kind = LaneKind::stream;
  std::string title;
  std::vector<Bar> bars;  // by start

  void serialize(auto& archive) { archive(kind, title, bars); }
};

// The lanes of one GPU or one thread.
struct LaneGroup {
  std::string title;
  bool is_gpu = false;
  std::vector<Lane> lanes{};

  void serialize(auto& archive) { archive(title, is_gpu, lanes); }
};

// A quantity over time, such as the memory in use.
struct Curve {
  std::string title, unit;
  std::vector<Interval> spans{};
  std::vector<double> values{};

  void serialize(auto& archive) { archive(title, unit, spans, values); }
};

// The answer to a Probe.
struct Mark {
  std::string finding;
  std::vector<Interval> instances;  // in order; of very many, a part
  Interval typical{};
  size_t count = 0;
  Time total{0};

  void serialize(auto& archive) { archive(finding, instances, typical, count, total); }
};

struct Excerpt {
  std::string file;
  std::vector<EventLabel> labels;
  std::vector<std::pair<Index, Frame>> frames{
      {}};  // each with its caller, which is earlier; the first is none
  std::vector<std::vector<uint64_t>> meetings{
      {}};  // of a collective, each Attendance::key; the first has none
  std::vector<LaneGroup> groups;
  std::vector<Curve> curves;
  std::vector<Mark> marks;
  // Events that together are no longer than this are merged: in the plan's detail, and in the rest of the
  // window, if that is held.
  Time merged_in_detail{0};
  std::optional<Time> merged_elsewhere;
  size_t threads_left_out = 0;
  Time sample_period{0};  // 0 if there are no samples, or if the stacks are exact

  void serialize(auto& archive) {
    archive(file, labels, frames, meetings, groups, curves, marks, merged_in_detail, merged_elsewhere,
            threads_left_out, sample_period);
  }
};

// If the timeline is an outline, it has to have spared the plan's detail.
struct RankView {
  const ProcessInfo& process;
  const Timeline& timeline;
  const RangeTree& tree;
  const Collectives& collectives;
};

Excerpt excerpt_of(const RankView& rank, const ExcerptPlan& plan);

}  // namespace gpu_profile
