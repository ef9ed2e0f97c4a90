#include "core/analysis/efficiency/faults.hpp"

#include <fmt/core.h>

#include "core/analysis/kernels/pass.hpp"
#include "core/analysis/operators/totals.hpp"
#include "core/model/imports.hpp"
#include "core/vendor/gpu_peaks.hpp"

namespace gpu_profile {
namespace {

// Of a rank's time. The gain is an estimate, and a smaller one is not worth a change in the results or the
// model.
constexpr Percent least_kernel_gain{5};
// Beside a rank that has the fault, others with this much have it too, and are not merely near the threshold.
constexpr Percent least_gain_of_peer{1};
// Attention in fp32 is on the tensor cores already, and only a narrower type makes it faster.
constexpr Percent least_attention_to_mention{10};

size_t count_with_names(const RankGroup& ranks) {
  return static_cast<size_t>(
      std::ranges::count_if(ranks, [](const RankSummary* rank) { return !rank->process.reduced; }));
}

// What one rank would gain in the steady steps, or in all its time if there are none.
Time gain_of_rank(const RankSummary& rank, KernelFault fault, const StepGrid& grid) {
  const auto& symptoms = rank.get<KernelSymptoms>();
  if (symptoms.rules_out(fault)) return Time(0);
  // Kernels that run beside each other share their time.
  double part = std::min(ratio(rank.steady.compute, rank.get<ClassTimes>().total()), 1.0);
  if (grid.steady_steps > grid.slow_steps)
    part *= static_cast<double>(grid.steady_steps) / static_cast<double>(grid.steady_steps - grid.slow_steps);
  return scaled(symptoms[fault].gain, part);
}

// What a rank computes beyond the usual one is counted already, if a finding is about that.
Time compute_left_to_charge(const Judged& judged, const Findings& earlier) {
  const auto evens_compute = [](const Remedy& remedy) {
    return remedy.compares() && remedy.part == Remedy::Part::compute && remedy.steps.empty();
  };
  if (std::ranges::none_of(
          earlier, [&](const Finding& one) { return std::ranges::any_of(one.remedies, evens_compute); }))
    return never;
  std::vector<Time> computes;
  for (const RankSummary* rank : judged.ranks) computes.push_back(rank->steady.compute);
  std::ranges::sort(computes);
  return computes[(computes.size() - 1) / 2];
}

std::optional<OperatorBehind> operator_with_fault(KernelFault fault, const Totals& totals) {
  if (totals.get<OperatorTotals>().rows.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& [name, kernel] : totals.get<KernelTotals>().rows) {
    if (fault_of_kernel(traits_of_kernel(name)) == fault) names.push_back(name);
  }
  return operator_behind(totals.get<OperatorTotals>(), names);
}

std::string share_sentence(KernelFault fault, const RankGroup& faulty, const Judged& judged) {
  const bool is_of_all = count_with_names(judged.ranks) == faulty.size();
  return fmt::format("{} take {} of the compute{}.", fault_subject(fault),
                     format_share(kernel_symptoms_of(faulty)[fault].time, class_times_of(faulty).total()),
                     is_of_all ? "" : " on " + name_ranks(numbers_of(faulty)));
}

std::string precision_sentences(KernelFault fault, const KernelSymptoms& symptoms,
                                const ClassTimes& classes) {
  const bool has_attention =
      fault == KernelFault::fp32_products &&
      reaches(classes[WorkClass::attention], least_attention_to_mention, classes.total());
  return fmt::format(
      " The gain given is that of TF32; {} usually gains more{}. Either changes the results slightly.",
      symptoms.has_torch_kernels ? "bf16 with torch.autocast" : "bf16",
      has_attention ? ", also in attention" : "");
}

void describe_fault(KernelFault fault, const RankGroup& faulty, const Judged& judged, Finding& finding) {
  const KernelSymptoms symptoms = kernel_symptoms_of(faulty);
  const std::optional<OperatorBehind> behind = operator_with_fault(fault, judged.totals);
  finding.text = share_sentence(fault, faulty, judged);
  if (behind) {
    finding.where = behind->where;
    finding.text += fmt::format(" The costliest is {}{}.", behind->key.text(),
                                behind->where ? ", from " + frame_text(behind->where->frame) : "");
  }
  finding.text += " " + fault_advice(fault, symptoms);
  if (fault != KernelFault::unaligned)
    finding.text += precision_sentences(fault, symptoms, class_times_of(faulty));
  if (behind || !symptoms.has_torch_kernels) return;
  finding.text += is_from_kineto(faulty[0]->process) ? " Trace with record_shapes=True and with_stack=True"
                                                     : " Profile with --gpu-profile=operators";
  finding.text += " to see the sizes and lines of these kernels.";
}

// Ranks whose kernels have no names are taken to gain as much of their compute as the others do.
Remedies remedies_of_fault(KernelFault fault, const RankGroup& faulty, double part_of_compute,
                           const Judged& judged) {
  Remedies remedies{{.kind = Remedy::Kind::mend_kernels, .ranks = numbers_of(faulty), .fault = fault}};
  RankGroup nameless = judged.ranks;
  std::erase_if(nameless, [](const RankSummary* rank) { return !rank->process.reduced; });
  if (!nameless.empty())
    remedies.push_back({.ranks = numbers_of(nameless), .factor = 1 - part_of_compute, .fault = fault});
  return remedies;
}

std::optional<Finding> find_kernel_fault(KernelFault fault, const Judged& judged, Time most_compute) {
  const Program& program = judged.program;
  RankGroup faulty;
  Time cost{0}, gains{0}, named_compute{0};
  bool matters = false;
  for (const RankSummary* rank : judged.ranks) {
    if (!rank->process.reduced) named_compute += rank->steady.compute;
    const Time gain = gain_of_rank(*rank, fault, program.grid);
    if (gain <= Time(0) || !reaches(gain, least_gain_of_peer, rank->steady.total())) continue;
    matters |= reaches(gain, least_kernel_gain, rank->steady.total());
    faulty.push_back(rank);
    gains += gain;
    cost += scaled(gain, ratio(std::min(most_compute, rank->steady.compute), rank->steady.compute));
  }
  if (!matters) return std::nullopt;
  cost = divided(cost, count_with_names(judged.ranks));
  Finding finding{
      .kind = fault_kind(fault),
      .ranks = numbers_of(faulty),
      .cause = "kernels",
      .cost_total = cost,
      .cost_per_step = program.per_step(cost),
      .text = {},
      .reason = fault == KernelFault::unaligned ? "alignment" : "precision",
      .remedies = remedies_of_fault(fault, faulty, std::min(ratio(gains, named_compute), 1.0), judged)};
  describe_fault(fault, faulty, judged, finding);
  return finding;
}

}  // namespace

void find_kernel_faults(const Judged& judged, Findings& findings) {
  if (judged.ranks.empty()) return;
  const Time most_compute = compute_left_to_charge(judged, findings);
  for (const KernelFault fault : all_kernel_faults) {
    if (std::optional<Finding> found = find_kernel_fault(fault, judged, most_compute))
      findings.push_back(std::move(*found));
  }
}

bool has_known_peaks(const RankSummary& rank) {
  return !rank.process.reduced && std::ranges::any_of(rank.gpus, [](const DeviceTime& device) {
    return device.gpu_time && peak_flops(device.gpu.name, Precision::tf32);
  });
}

const char* fault_kind(KernelFault fault) {
  return fault == KernelFault::unaligned ? "unaligned-sizes" : "no-tensor-cores";
}

const char* fault_subject(KernelFault fault) {
  return fault == KernelFault::fp32_products ? "Matrix products in fp32, off the tensor cores,"
         : fault == KernelFault::fp32_convolutions
             ? "Convolutions in fp32, off the tensor cores,"
             : "Matrix products with unaligned sizes, which get slow kernels,";
}

std::string fault_advice(KernelFault fault, const KernelSymptoms& symptoms) {
  if (fault == KernelFault::unaligned)
    return "Pad each size to a multiple of 8, as a vocabulary of 50,257 is padded to 50,304.";
  if (symptoms.has_xla_kernels && !symptoms.has_torch_kernels)
    return "Allow TF32: in JAX, set jax_default_matmul_precision to \"tensorfloat32\", and do not ask for "
           "the "
           "highest precision.";
  if (fault == KernelFault::fp32_products)
    return symptoms.has_torch_kernels
               ? "Allow TF32 with torch.set_float32_matmul_precision(\"high\")."
               : "Allow TF32 with cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH), "
                 "or with the compute type "
                 "CUBLAS_COMPUTE_32F_FAST_TF32.";
  return symptoms.has_torch_kernels
             ? "Allow TF32 with torch.backends.cudnn.allow_tf32 = True."
             : "Allow TF32 by giving cuDNN the math type CUDNN_DEFAULT_MATH, and not CUDNN_FMA_MATH.";
}

}  // namespace gpu_profile
