#include "core/export/stacks/stack_exporter.hpp"

#include "core/model/wording.hpp"

namespace gpu_profile::exporting {
namespace {

int64_t sum_over(const decltype(StackEvent::sums)& sums, std::span<const Measure> measures) {
  int64_t sum = 0;
  for (const Measure measure : measures) sum += sums.at(static_cast<size_t>(measure));
  return sum;
}

}  // namespace

void StackTally::add(const StackEvent& stack) {
  bool is_unsampled = false;
  for (const Shared<Frame> frame : stack.frames) {
    has_code_ |= !frame->file.empty();
    is_unsampled |= frame->function == unsampled_frame;
  }
  for (size_t measure = 0; measure < all_.size(); ++measure) {
    all_.at(measure) += stack.sums.at(measure);
    if (is_unsampled) unsampled_.at(measure) += stack.sums.at(measure);
  }
}

void StackTally::require_any(std::span<const Measure> measures) const {
  if (sum_over(all_, measures) > 0) return;
  std::vector<std::string> others;
  for (size_t measure = 0; measure < all_.size(); ++measure) {
    if (all_.at(measure) > 0) others.push_back("--measure=" + std::string(measure_names.at(measure)));
  }
  throw std::runtime_error("there are no stacks to export: what was chosen sums to nothing" +
                           (others.empty() ? "" : ". There are some with " + listed(others, "or")));
}

std::string StackTally::remark(std::span<const Measure> measures) const {
  if (!has_code_)
    return "the profile has no stacks of the program's code, so its ranges, operators and calls stand in for "
           "them";
  // Less than this part is hardly seen in a flame graph.
  constexpr int64_t notable_one_in = 10;
  const int64_t all = sum_over(all_, measures), lacking = sum_over(unsampled_, measures);
  if (lacking <= all / notable_one_in) return {};
  std::string share = format_share(Time(lacking), Time(all)) + " of the total lies under " + unsampled_frame;
  if (measures[0] != Measure::gpu && measures[0] != Measure::kernels) return share;
  return share +
         ", as where no sample saw a kernel's launch. A longer window has more samples, and with PyTorch "
         "--gpu-profile=operators records the stack of every launch";
}

}  // namespace gpu_profile::exporting
