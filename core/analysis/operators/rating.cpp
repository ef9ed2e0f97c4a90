#include "core/analysis/operators/rating.hpp"

#include <cmath>

#include "core/base/text.hpp"
#include "core/model/samples.hpp"
#include "core/vendor/gpu_peaks.hpp"

namespace gpu_profile {
namespace {

// These keep a rank's report small. The kernel table has all kernels.
constexpr size_t most_kernels_of_operator = 8;
constexpr size_t most_operators_with_stack = 30;
// A row that is no operator's may be a whole model, and has a class only if nearly all of it is of one.
constexpr double least_share_of_one_class = 0.9;

using TraitsByName = std::map<Index, KernelTraits>;

Precision precision_of_dtype(std::string_view dtype) {
  if (dtype == "bfloat16") return Precision::bf16;
  if (dtype == "float16") return Precision::fp16;
  if (dtype == "float64" || dtype == "complex128") return Precision::fp64;
  if (dtype.starts_with("float8")) return Precision::fp8;
  if (dtype.starts_with("float4")) return Precision::fp4;
  return dtype == "int8" ? Precision::int8 : Precision::unknown;
}

WorkClass class_of_row(const OperatorRow& row, const TraitsByName& traits) {
  if (row.class_by_rule != WorkClass::other || row.whole.kernels.empty()) return row.class_by_rule;
  std::map<WorkClass, Time> times;
  for (const auto& [name, kernel] : row.whole.kernels) times[traits.at(name).work_class] += kernel.total;
  const auto [largest, time] =
      *std::max_element(times.begin(), times.end(), [](auto a, auto b) { return a.second < b.second; });
  const bool is_mixed = row.kind != OperatorKind::plain && time < row.whole.gpu * least_share_of_one_class;
  return is_mixed ? WorkClass::other : largest;
}

// Only the kernels of a product of float32 tell whether it ran on the tensor cores. If some did, the others
// could have too.
Precision precision_of_row(const RatedOperator& row, const TraitsByName& traits) {
  if (row.class_by_rule == WorkClass::elementwise) {
    // Narrower numbers are widened for the arithmetic.
    return row.dtype == "float64"          ? Precision::fp64
           : has_any(row.dtype, {"float"}) ? Precision::fp32
                                           : Precision::unknown;
  }
  const Precision by_dtype = precision_of_dtype(row.dtype);
  if (multiplies_matrices(row.class_by_rule) && by_dtype != Precision::unknown) return by_dtype;
  std::pair<bool, Time> best{false, -1ns};
  Precision precision = Precision::unknown;
  for (const auto& [name, kernel] : row.whole.kernels) {
    const KernelTraits own = traits.at(name);
    const bool tells = own.work_class == row.work_class ||
                       (multiplies_matrices(own.work_class) && multiplies_matrices(row.work_class));
    const std::pair weight(own.precision == Precision::tf32, kernel.total);
    if (tells && own.precision != Precision::unknown && weight > best)
      std::tie(best, precision) = std::pair(weight, own.precision);
  }
  return precision;
}

// A sparse tensor has the sizes of a dense one, which say nothing of the work on it. Only the kernels tell.
void forget_cost_if_sparse(OperatorRow& row, const Timeline& piece) {
  if (row.class_by_rule != WorkClass::matmul && row.class_by_rule != WorkClass::elementwise) return;
  const auto is_sparse = [&](const auto& kernel) {
    return has_any(piece.names[kernel.first], {"sparse", "csrmm", "csrmv", "_bsr_"});
  };
  if (std::ranges::none_of(row.whole.kernels, is_sparse)) return;
  for (OperatorSums* sums : {&row.whole, &row.steady}) sums->flops = sums->bytes = {};
}

std::vector<RatedOperator::NamedKernel> costliest_kernels(const OperatorSums& sums, const Timeline& piece) {
  std::vector<RatedOperator::NamedKernel> kernels;
  for (const auto& [name, kernel] : sums.kernels) kernels.push_back({kernel, piece.names[name]});
  std::sort(kernels.begin(), kernels.end(), [](const auto& a, const auto& b) {
    return std::tie(b.total, a.name) < std::tie(a.total, b.name);
  });
  kernels.resize(std::min(kernels.size(), most_kernels_of_operator));
  return kernels;
}

std::string shapes_text(const OperatorRow& row) {
  // A list of all of a model's weights says no more than its length.
  constexpr size_t most_listed_tensors = 4;
  std::vector<std::string> parts;
  for (const recording::OperatorInput& input : recording::parse_inputs(row.inputs.value_or(""))) {
    if (input.tensors.size() > most_listed_tensors) {
      parts.push_back("(" + std::to_string(input.tensors.size()) + " tensors)");
      continue;
    }
    for (const recording::TensorShape& tensor : input.tensors) {
      if (tensor.sizes.empty()) continue;
      parts.push_back(
          recording::inputs_text({{recording::OperatorInput::Kind::tensor, {{"", tensor.sizes}}}}));
    }
  }
  return join(parts, " ");
}

}  // namespace

std::optional<RatedOperator::Roofline> RatedOperator::roofline(const OperatorSums& sums) const {
  // Forged shapes must not overflow a sum.
  constexpr double most_seconds = 1e5;
  const auto time_of = [&](const CountedAmount& amount, std::optional<double> peak) {
    return peak ? Time(std::llround(std::min(amount.on_gpu / *peak, most_seconds) * 1e9)) : Time(0);
  };
  if (sums.flops.gpu == Time(0) || leaves_gpu || !peak_bytes) return std::nullopt;
  if (multiplies_matrices(work_class) ? !peak_flops : sums.bytes.gpu != sums.flops.gpu) return std::nullopt;
  return Roofline{sums.flops.gpu, time_of(sums.flops, peak_flops), time_of(sums.bytes, peak_bytes)};
}

std::optional<double> RatedOperator::share_of_peak() const {
  const std::optional<double> rate = whole.flops.per_second();
  return rate && peak_flops && *rate <= *peak_flops ? std::optional(*rate / *peak_flops) : std::nullopt;
}

std::vector<RatedOperator> rate_operators(std::vector<OperatorRow> rows, const Timeline& last_piece,
                                          const std::string& gpu) {
  TraitsByName traits;
  for (const WorkConfig& config : last_piece.configs) {
    if (config.kind == WorkKind::copy) traits[config.name] = {WorkClass::memory};
    if (!traits.contains(config.name)) traits[config.name] = traits_of_kernel(last_piece.names[config.name]);
  }
  for (OperatorRow& row : rows) forget_cost_if_sparse(row, last_piece);
  std::sort(rows.begin(), rows.end(), [](const OperatorRow& a, const OperatorRow& b) {
    return std::tie(b.whole.gpu, b.whole.flops.all, b.whole.inclusive, a.name, a.inputs, a.line,
                    a.is_backward) < std::tie(a.whole.gpu, a.whole.flops.all, a.whole.inclusive, b.name,
                                              b.inputs, b.line, b.is_backward);
  });
  const std::optional<double> peak_bytes = peak_bytes_per_second(gpu);
  std::map<Precision, std::optional<double>> peaks;
  std::vector<RatedOperator> rated;
  for (OperatorRow& plain : rows) {
    RatedOperator& row = rated.emplace_back(RatedOperator{std::move(plain)});
    row.work_class = class_of_row(row, traits);
    row.precision = precision_of_row(row, traits);
    if (!peaks.contains(row.precision)) peaks[row.precision] = peak_flops(gpu, row.precision);
    row.peak_flops = peaks[row.precision];
    row.peak_bytes = peak_bytes;
    row.kernels = costliest_kernels(row.whole, last_piece);
    if (rated.size() <= most_operators_with_stack && row.line) row.frames = stack_at(last_piece, row.stack);
    for (Frame& frame : row.frames) frame.is_entry = row.line && row.line->is_entry;
  }
  return rated;
}

OperatorTotals totals_of_operators(const std::vector<RatedOperator>& rows, OperatorSums OperatorRow::*sums,
                                   const Timeline& last_piece) {
  OperatorTotals totals;
  for (const RatedOperator& row : rows) {
    const OperatorSums& own = row.*sums;
    if (own.gpu_calls == 0) continue;
    OperatorTotal total{.calls = own.gpu_calls,
                        .total = own.gpu,
                        .flops = own.flops.on_gpu,
                        .bytes = own.bytes.on_gpu,
                        .counted = row.leaves_gpu ? Time(0) : std::min(own.flops.gpu, own.bytes.gpu),
                        .work_class = row.work_class,
                        .precision = row.precision,
                        .stack = row.frames};
    if (const auto roofline = row.roofline(own)) {
      total.judged = roofline->judged;
      total.least = roofline->least();
      total.least_by_flops = roofline->by_flops > roofline->by_bytes ? total.least : Time(0);
    }
    for (const auto& [name, kernel] : own.kernels)
      total.kernels[hash_of_kernel(last_piece.names[name])] = kernel.total;
    totals.rows[{row.name, shapes_text(row), row.dtype, row.line.value_or(Frame())}] += total;
  }
  totals.limit_rows();
  return totals;
}

}  // namespace gpu_profile
