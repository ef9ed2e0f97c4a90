// What the operators of some ranks add up to. Only those that gave the GPU work have a row.
#pragma once

#include "core/base/clock.hpp"
#include "core/model/pass_results.hpp"
#include "core/model/stack.hpp"
#include "core/vendor/kernel_classes.hpp"

namespace gpu_profile {

struct OperatorKey {
  std::string name;    // "aten::mm". It is in brackets for work that is no operator's: "[graph replay]".
  std::string shapes;  // of its tensors: "[8944,1024] [1024,2816]". Empty if they are unknown, or various.
  std::string dtype;   // "bfloat16", or empty
  Frame line{};        // of the user's code; its function is empty if it is unknown

  auto operator<=>(const OperatorKey&) const = default;  // NOLINT(modernize-use-nullptr): as for Frame
  void serialize(auto& archive) { archive(name, shapes, dtype, line); }

  [[nodiscard]] bool is_operator() const { return !name.starts_with('['); }
  // "aten::mm on [8944,1024] [1024,2816]".
  [[nodiscard]] std::string text() const;
};

// Of the calls that gave the GPU work. Each kernel and each copy is in exactly one row.
struct OperatorTotal {
  uint64_t calls = 0;
  Time total{0};                // on the GPU
  double flops = 0, bytes = 0;  // 0 where they are unknown
  // The GPU time of the calls whose roofline is known, and the least that the roofline allows for them.
  Time judged{0}, least{0};
  Time least_by_flops{0};  // the part of `least` that is set by arithmetic, and not by memory
  Time counted{0};         // of the calls whose FLOPs and bytes are both known, and which stay on the GPU
  WorkClass work_class = WorkClass::other;
  Precision precision = Precision::unknown;
  std::map<uint64_t, Time> kernels{};  // by a hash of the demangled name
  Stack stack{};                       // one that leads to its line; only the costlier rows have it

  [[nodiscard]] Time to_gain() const { return std::max(judged - least, Time(0)); }
  OperatorTotal& operator+=(const OperatorTotal& added);
  void serialize(auto& archive) {
    archive(calls, total, flops, bytes, judged, least, least_by_flops, counted, work_class, precision,
            kernels, stack);
  }
};

// It is in both `totals` and `steady_totals`, and is empty if no operators were recorded.
struct OperatorTotals : SumsBy<OperatorKey, OperatorTotal> {
  // Keeps the costliest rows. The others are summed by name and line, or else in "[other operators]".
  void limit_rows();
  OperatorTotals& operator+=(const OperatorTotals& added);
};

uint64_t hash_of_kernel(std::string_view demangled);

struct OperatorBehind {
  OperatorKey key;
  std::optional<Where> where;
  Time time{0};  // in the kernels that were asked for
};

// The operator that spends the most time in the kernels with these demangled names, if any launches them.
std::optional<OperatorBehind> operator_behind(const OperatorTotals& totals,
                                              const std::vector<std::string>& kernels);

}  // namespace gpu_profile
