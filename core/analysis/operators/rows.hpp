// Sums a rank's operators by their name, inputs and line.
//
// Each kernel and copy is charged to one call: to the outermost product around its launch, if there is one
// that is no mere wrapper, and else to the innermost operator. FLOPs and bytes are counted at that same
// level.
#pragma once

#include <unordered_map>

#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/operators/cost.hpp"
#include "core/analysis/operators/slice_join.hpp"
#include "core/model/stack.hpp"

namespace gpu_profile {

enum class OperatorKind : uint8_t { plain, compiled_region, graph_replay, no_operator };

// An amount that only some calls may have.
struct CountedAmount {
  std::optional<double> all;
  double on_gpu = 0;  // of the calls that gave the GPU work
  Time gpu{0};        // of those

  void add(std::optional<double> amount, std::optional<Time> gpu_time);
  [[nodiscard]] std::optional<double> per_second() const;
};

struct OperatorSums {
  uint64_t calls = 0, gpu_calls = 0;
  Time gpu{0}, inclusive{0};  // the second is with the operators inside it
  CountedAmount flops, bytes;
  std::map<Index, KernelTotal> kernels;  // and copies, by name
};

struct OperatorRow {
  std::string name;
  OperatorKind kind = OperatorKind::plain;
  bool is_backward = false;
  std::optional<std::string> inputs{};  // nothing if they are unknown, or various
  std::string dtype{};
  std::optional<Frame> line{};
  Index stack = 0;  // in Timeline::stacks: that of its first call
  WorkClass class_by_rule = WorkClass::other;
  bool leaves_gpu = false;  // it copies to or from the host or another GPU
  OperatorSums whole{}, steady{};
};

class OperatorRows {
 public:
  OperatorRows(const IntervalSet& steady, const UserCode& user_code)
      : steady_(steady), user_code_(user_code) {}

  void add(const JoinedSlices& joined, const Timeline& piece);

  // In no order.
  std::vector<OperatorRow> take() &&;

 private:
  struct Place {
    Index line = no_index;  // in `lines_`
    Index stack = 0;
  };
  struct Call;
  struct Key {
    Index name = 0, inputs = no_index, line = no_index;
    OperatorKind kind = OperatorKind::plain;
    bool is_backward = false;

    auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): as for Frame
  };

  std::vector<Call> calls_of(const JoinedSlices& joined, const Timeline& piece);
  static void charge_calls(std::vector<Call>& calls, const JoinedSlices& joined, const Timeline& piece);
  void add_call(Call& call, const Slice& slice, const Timeline& piece);
  void add_work_of_no_call(const JoinedWork& work, Place place, const Timeline& piece);
  const OperatorCost& cost_of(Index name, Index inputs, const Timeline& piece);
  Place place_of(Index stack, bool has_entry_lines, const Timeline& piece);
  OperatorRow& row_of(Key key, std::string_view name, Index stack, const Timeline& piece);

  const IntervalSet& steady_;
  const UserCode& user_code_;
  std::map<Key, OperatorRow> rows_;
  std::unordered_map<uint64_t, OperatorCost> costs_;  // by name and inputs
  std::unordered_map<Index, Index> lines_of_stacks_;
  std::map<Frame, Index> places_of_lines_;
  std::vector<Frame> lines_;
  std::map<const OperatorRow*, Time> latest_launches_;  // of the rows that are no operator's
  bool has_shapes_ = false;
};

}  // namespace gpu_profile
