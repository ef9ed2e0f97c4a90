#include "core/analysis/operators/rows.hpp"

#include <utility>

#include "core/base/text.hpp"
#include "core/model/samples.hpp"
#include "core/recording/operator_records.hpp"

namespace gpu_profile {
namespace {

// Past so many rows, as with dynamic shapes, new shapes are summed in one row for each name and line.
constexpr size_t most_operator_rows = 20'000;

// The names that torch.compile gives to its graphs, and to the kernels that it writes.
bool is_compiled_region(std::string_view name) {
  return name.starts_with("Torch-Compiled Region") || name.starts_with("CompiledFunction") ||
         name.starts_with("## Call CompiledFxGraph") ||
         (name.starts_with("triton_") && has_any(name, {"_fused"}));
}

bool is_replayed(const JoinedWork& work, const Timeline& piece) {
  return work.call_name != no_index && has_any(piece.names[work.call_name], {"GraphLaunch"});
}

void add_kernel_to(OperatorSums& sums, const GpuWork& work, const Timeline& piece) {
  sums.kernels[piece.configs[work.config].name] += {1, work.span.length()};
  sums.gpu += work.span.length();
}

}  // namespace

void CountedAmount::add(std::optional<double> amount, std::optional<Time> gpu_time) {
  if (!amount) return;
  all = all.value_or(0) + *amount;
  on_gpu += gpu_time ? *amount : 0;
  gpu += gpu_time.value_or(Time(0));
}

std::optional<double> CountedAmount::per_second() const {
  return gpu > Time(0) ? std::optional(on_gpu / std::chrono::duration<double>(gpu).count()) : std::nullopt;
}

struct OperatorRows::Call {
  Time own{0}, inclusive{0};
  Time first_work = never;  // of all inside it
  const OperatorCost* cost = nullptr;
  OperatorRow* row = nullptr;
  Place place{};
  Index inputs = no_index;
  Index charged = 0;  // the call that its launches are charged to
  Index children = 0;
  bool launches = false, is_backward = false, is_steady = false;
  bool is_repeat = false;  // of its parent
  bool has_arithmetic_child = false;
  bool is_wrapper = false;  // a product that leaves the work to others, which may have other sizes and types
};

const OperatorCost& OperatorRows::cost_of(Index name, Index inputs, const Timeline& piece) {
  const auto [known, is_new] = costs_.try_emplace(uint64_t{name} << 32 | inputs);
  if (!is_new) return known->second;
  const std::string_view text = inputs == no_index ? std::string_view() : piece.names[inputs];
  has_shapes_ |= !text.empty();
  return known->second = cost_of_operator(piece.names[name], recording::parse_inputs(text));
}

OperatorRows::Place OperatorRows::place_of(Index stack, bool has_entry_lines, const Timeline& piece) {
  if (stack == 0) return {};
  const auto [known, is_new] = lines_of_stacks_.try_emplace(stack, no_index);
  if (!is_new) return {known->second, stack};
  Stack frames = stack_at(piece, stack);
  if (const std::optional<size_t> own = own_frame(frames, user_code_)) {
    frames[*own].is_entry = has_entry_lines;
    const auto [line, is_new_line] = places_of_lines_.try_emplace(frames[*own], size_of(lines_));
    if (is_new_line) lines_.push_back(frames[*own]);
    known->second = line->second;
  }
  return {known->second, stack};
}

OperatorRow& OperatorRows::row_of(Key key, std::string_view name, Index stack, const Timeline& piece) {
  if (rows_.size() >= most_operator_rows && !rows_.contains(key)) key.inputs = no_index;
  const auto [known, is_new] = rows_.try_emplace(key);
  OperatorRow& row = known->second;
  if (!is_new) return row;
  row = {std::string(name), is_compiled_region(name) ? OperatorKind::compiled_region : key.kind,
         key.is_backward};
  if (key.inputs != no_index) row.inputs = piece.names[key.inputs];
  if (key.line != no_index) row.line = lines_[key.line];
  row.stack = stack;
  return row;
}

std::vector<OperatorRows::Call> OperatorRows::calls_of(const JoinedSlices& joined, const Timeline& piece) {
  std::vector<Call> calls(joined.slices.size());
  for (const Index parent : joined.parents) {
    if (parent != no_index) ++calls[parent].children;
  }
  for (const JoinedWork& work : joined.work) {
    if (work.slice != no_index) ++calls[work.slice].children;
  }
  for (Index index = 0; index < size_of(calls); ++index) {
    const Slice& slice = joined.slices[index];
    Call& call = calls[index];
    const uint64_t marks = piece.argument(slice, "marks");
    if (slice.arguments != 0) call.inputs = static_cast<Index>(piece.argument(slice, "inputs"));
    call.cost = &cost_of(slice.name, call.inputs, piece);
    call.place = place_of(static_cast<Index>(piece.argument(slice, "stack")),
                          (marks & recording::operator_mark::entry_lines) != 0, piece);
    call.is_backward = (marks & recording::operator_mark::backward) != 0;
    call.charged = index;
    if (joined.parents[index] == no_index) continue;
    Call& parent = calls[joined.parents[index]];
    if (call.place.line == no_index) call.place = parent.place;
    call.is_backward |= parent.is_backward;
    // As in torch.profiler's tables, an operator that only calls an overload of itself is one call.
    // One with no length may only seem to be inside, in a trace whose times are rounded.
    call.is_repeat = parent.children == 1 && slice.span.length() > Time(0) &&
                     joined.slices[joined.parents[index]].name == slice.name;
    if (call.is_repeat) call.charged = parent.charged;
    parent.has_arithmetic_child |= !call.is_repeat && call.cost->work_class == WorkClass::elementwise;
  }
  charge_calls(calls, joined, piece);
  return calls;
}

// A DTensor has the sizes of all ranks' shards together, and calls the operator again with its own shard.
// Autocast, vmap and tensors of fp8 do the like. Only the inner call says what the GPU does.
void OperatorRows::charge_calls(std::vector<Call>& calls, const JoinedSlices& joined, const Timeline& piece) {
  std::vector<Index> products(calls.size(), no_index);  // the innermost that each call is, or is in
  for (Index index = 0; index < size_of(calls); ++index) {
    const Call& call = calls[index];
    const Index outer = joined.parents[index] == no_index ? no_index : products[joined.parents[index]];
    products[index] = multiplies_matrices(call.cost->work_class) && !call.is_repeat ? index : outer;
    if (call.is_repeat && call.cost->flops && call.cost->flops != calls[call.charged].cost->flops)
      calls[call.charged].cost = call.cost;
    if (products[index] != index || outer == no_index) continue;
    const Index name = joined.slices[index].name;
    // A product in place is only how another fills its result, as aten::addmv_ is for aten::mv.
    calls[outer].is_wrapper |=
        name == joined.slices[outer].name ||
        (call.cost->work_class == WorkClass::matmul && calls[outer].cost->work_class == WorkClass::matmul &&
         !std::string_view(piece.names[name]).ends_with('_'));
  }
  for (Index index = 0; index < size_of(calls); ++index) {
    if (joined.parents[index] == no_index) continue;
    const Index outer = calls[joined.parents[index]].charged;
    if (calls[index].is_repeat ||
        (multiplies_matrices(calls[outer].cost->work_class) && !calls[outer].is_wrapper))
      calls[index].charged = outer;
  }
}

void OperatorRows::add(const JoinedSlices& joined, const Timeline& piece) {
  std::vector<Call> calls = calls_of(joined, piece);
  for (const JoinedWork& work : joined.work) {
    if (work.slice == no_index) continue;
    Call& call = calls[work.slice];
    call.inclusive += work.work.span.length();
    call.first_work = std::min(call.first_work, work.work.span.start);
    if (is_replayed(work, piece)) continue;
    calls[call.charged].own += work.work.span.length();
    calls[call.charged].launches = true;
  }
  for (size_t index = calls.size(); index-- > 0;) {
    if (joined.parents[index] == no_index) continue;
    Call& parent = calls[joined.parents[index]];
    parent.inclusive += calls[index].inclusive;
    parent.first_work = std::min(parent.first_work, calls[index].first_work);
  }
  static const OperatorCost counted_elsewhere;
  for (Index index = 0; index < size_of(calls); ++index) {
    Call& call = calls[index];
    if (call.is_repeat) continue;
    const std::string& dtype = call.cost->dtype;
    const bool only_delegates = !multiplies_matrices(call.cost->work_class) && !call.launches &&
                                (call.first_work != never || call.has_arithmetic_child);
    if (call.charged != index || call.is_wrapper || only_delegates) call.cost = &counted_elsewhere;
    add_call(call, joined.slices[index], piece);
    if (call.row->whole.calls == 1) call.row->dtype = dtype;
    if (!call.row->inputs && call.row->dtype != dtype) call.row->dtype.clear();
  }
  for (const JoinedWork& work : joined.work) {
    if (work.slice == no_index || is_replayed(work, piece)) {
      add_work_of_no_call(work, work.slice == no_index ? Place() : calls[work.slice].place, piece);
      continue;
    }
    const Call& call = calls[calls[work.slice].charged];
    const WorkConfig& config = piece.configs[work.work.config];
    call.row->leaves_gpu |= config.touches_host() || config.to == recording::Memory::peer;
    add_kernel_to(call.row->whole, work.work, piece);
    if (call.is_steady) add_kernel_to(call.row->steady, work.work, piece);
  }
}

// A call belongs to the step in which its work begins.
void OperatorRows::add_call(Call& call, const Slice& slice, const Timeline& piece) {
  OperatorRow& row = row_of({slice.name, call.inputs, call.place.line, OperatorKind::plain, call.is_backward},
                            piece.names[slice.name], call.place.stack, piece);
  call.row = &row;
  call.is_steady = steady_.holds(call.first_work != never ? call.first_work : slice.span.start);
  if (call.cost->work_class != WorkClass::other) row.class_by_rule = call.cost->work_class;
  const std::optional<Time> own = call.launches ? std::optional(call.own) : std::nullopt;
  for (OperatorSums* sums : {&row.whole, call.is_steady ? &row.steady : nullptr}) {
    if (sums == nullptr) continue;
    ++sums->calls;
    sums->gpu_calls += call.launches ? 1 : 0;
    sums->inclusive += call.inclusive;
    sums->flops.add(call.cost->flops, own);
    sums->bytes.add(call.cost->bytes, own);
  }
}

// The calls of such a row are its launches.
void OperatorRows::add_work_of_no_call(const JoinedWork& work, Place place, const Timeline& piece) {
  const OperatorKind kind = is_replayed(work, piece)                       ? OperatorKind::graph_replay
                            : is_compiled_region(piece.name_of(work.work)) ? OperatorKind::compiled_region
                                                                           : OperatorKind::no_operator;
  constexpr std::array names{"[launch not recorded]", "[compiled region]", "[graph replay]", "[no operator]"};
  const Index name = work.thread == no_index ? 0 : static_cast<Index>(kind);
  OperatorRow& row = row_of({name, no_index, place.line, name == 0 ? OperatorKind::no_operator : kind},
                            names.at(name), place.stack, piece);
  const auto [latest, is_first] = latest_launches_.try_emplace(&row, -never);
  const bool is_new_launch = std::exchange(latest->second, work.launched) != work.launched || name == 0;
  for (OperatorSums* sums : {&row.whole, steady_.holds(work.work.span.start) ? &row.steady : nullptr}) {
    if (sums == nullptr) continue;
    sums->gpu_calls = sums->calls += is_new_launch || sums->calls == 0 ? 1 : 0;
    sums->inclusive += work.work.span.length();
    add_kernel_to(*sums, work.work, piece);
  }
}

std::vector<OperatorRow> OperatorRows::take() && {
  std::vector<OperatorRow> rows;
  for (auto& [key, row] : rows_) {
    if (!has_shapes_) row.inputs.reset();
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace gpu_profile
