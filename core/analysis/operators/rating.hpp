// How near an operator comes to what its GPU can do.
#pragma once

#include "core/analysis/operators/rows.hpp"
#include "core/analysis/operators/totals.hpp"

namespace gpu_profile {

struct RatedOperator : OperatorRow {
  struct NamedKernel : KernelTotal {
    std::string name;
  };

  WorkClass work_class = WorkClass::other;
  Precision precision = Precision::unknown;
  std::optional<double> peak_flops{}, peak_bytes{};  // a second
  std::vector<NamedKernel> kernels{};                // the costliest few, of the whole window
  Stack frames{};                                    // of its first call; only the costlier rows have them

  // The least time that the calls with GPU work can take, by their arithmetic and by their memory traffic.
  struct Roofline {
    Time judged{0};  // what they took
    Time by_flops{0}, by_bytes{0};

    [[nodiscard]] Time least() const { return std::max(by_flops, by_bytes); }
  };
  [[nodiscard]] std::optional<Roofline> roofline(const OperatorSums& sums) const;
  // Nothing for one that beats the peak, which then is not its limit: a convolution by FFT or Winograd's
  // method does fewer operations than are counted, and attention in fp32 borrows the tensor cores.
  [[nodiscard]] std::optional<double> share_of_peak() const;
};

// Costliest first. `gpu` is the name of the rank's GPUs.
std::vector<RatedOperator> rate_operators(std::vector<OperatorRow> rows, const Timeline& last_piece,
                                          const std::string& gpu);

OperatorTotals totals_of_operators(const std::vector<RatedOperator>& rows, OperatorSums OperatorRow::*sums,
                                   const Timeline& last_piece);

}  // namespace gpu_profile
