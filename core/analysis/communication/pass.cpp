#include "core/analysis/communication/pass.hpp"

#include "core/analysis/communication/bandwidth.hpp"
#include "core/analysis/communication/habits.hpp"

namespace gpu_profile {
namespace {

// Each takes from what those before it have left, so the deeper causes come first.
void judge_communication(const Judged& judged, Findings& findings) {
  TransferLedger ledger(judged, findings);
  find_low_bandwidth(judged, ledger, findings);
  for (const auto find : {find_repeated_reduction, find_small_collectives, find_exposed_communication}) {
    if (std::optional<Finding> found = find(ledger)) findings.push_back(std::move(*found));
  }
}

}  // namespace

const Pass communication_pass{.judge = judge_communication};

}  // namespace gpu_profile
