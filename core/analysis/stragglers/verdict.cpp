#include "core/analysis/stragglers/verdict.hpp"

#include <fmt/core.h>

#include "core/analysis/stragglers/experts.hpp"
#include "core/analysis/stragglers/workload.hpp"

namespace gpu_profile {
namespace {

// Many kernels take as many threads as the GPU has, whatever their input is, and the inputs of a product
// include its weights. So this little more of either is more work; and shapes within the second are the same.
constexpr double least_growth = 0.05, growth_of_same_shapes = 0.001;
// Something explains a slowdown if it is this much of it.
constexpr double explaining_part = 0.5;
// A rank with more work draws more power, and lowers its own clock. Heat is a surer sign, and needs less.
constexpr double explaining_part_if_protected = 0.25;
// Of this many kernels some have a fixed size. They are all slower if most have this part of the slowdown.
constexpr size_t many_kernels = 8;
constexpr Percent nearly_all_kernels{90};
constexpr double part_of_slowed_kernel = 0.25;

// Over all compared cells, of a lag that lasts.
struct KernelEvidence {
  bool are_others = false;  // the lag is mostly in kernels or launch sizes that the peer does not have
  bool are_all_slower = false;
  bool are_products_slower = false;
  bool are_only_products_slower = false;  // as under a low clock, which spares what waits for memory
  bool is_only_attention_slower = false;  // as with longer sequences in a packed batch
  std::optional<double> shapes{};         // the growth of the operators' inputs
};

KernelEvidence weigh_kernels(const RankSummary& own, const RankSummary& other, Time lag, double slowdown) {
  KernelEvidence evidence;
  if (own.process.mean_input > 0 && other.process.mean_input > 0)
    evidence.shapes =
        static_cast<double>(own.process.mean_input) / static_cast<double>(other.process.mean_input) - 1;
  if (own.process.reduced || other.process.reduced) return evidence;
  WorkloadDifference difference = compare_workloads(own.get<Workload>(), other.get<Workload>());
  evidence.are_others = difference.all.slower() < scaled(lag, explaining_part);
  const auto is_slower = [&](const CommonTime& time) {
    return time.slowdown() >= part_of_slowed_kernel * slowdown;
  };
  const auto slower = std::count_if(difference.by_name.begin(), difference.by_name.end(),
                                    [&](const auto& entry) { return is_slower(entry.second); });
  evidence.are_all_slower =
      difference.by_name.size() >= many_kernels &&
      reaches(static_cast<size_t>(slower), nearly_all_kernels, difference.by_name.size());
  const CommonTime products = difference.by_use[KernelUse::product],
                   rest = difference.by_use[KernelUse::other];
  evidence.are_products_slower = is_slower(products);
  evidence.are_only_products_slower = is_slower(products) && rest.other > Time(0) && !is_slower(rest);
  evidence.is_only_attention_slower =
      products.other > Time(0) && !is_slower(products) &&
      difference.by_use[KernelUse::attention].slower() >= scaled(lag, explaining_part);
  return evidence;
}

struct AllEvidence : CellEvidence {
  KernelEvidence kernels;
  GaugeEvidence gauges;
  bool lasting = false;
  bool has_experts = false;  // whose work differs among the ranks of one batch, and in tensors of one shape
};

std::string more_by(double growth) {
  return growth < 1 ? fmt::format("{:.0f}% more", 100 * growth)
                    : fmt::format("{:.1f} times as many", 1 + growth);
}

// What shows more work directly, or nothing.
std::string sign_of_larger_work(const AllEvidence& seen) {
  if (is_more_work(seen.kernels.shapes.value_or(0), seen.slowdown))
    return "its operators' inputs have " + more_by(seen.kernels.shapes.value_or(0)) + " elements";
  if (is_more_work(seen.growth, seen.slowdown))
    return "it launches " + more_by(seen.growth) + (seen.has_sizes ? " threads" : " kernels");
  return seen.kernels.are_others ? "it runs other kernels, or other sizes of them" : "";
}

// What shows a slow GPU, or nothing.
std::string sign_of_slow_gpu(const AllEvidence& seen) {
  const double growth = std::max(seen.growth, seen.kernels.shapes.value_or(0));
  if (growth >= explaining_part * seen.slowdown) return "";
  if (seen.lasting && explains_slowdown(seen.gauges, seen.slowdown)) return seen.gauges.text;
  const bool is_larger = !sign_of_larger_work(seen).empty();
  const bool partners_keep_up = seen.partners == Slowed::no && !seen.has_experts && !is_larger;
  if ((seen.optimizer == Slowed::yes &&
       (!is_larger || seen.optimizer_slowdown >= explaining_part * seen.slowdown)) ||
      (seen.optimizer == Slowed::partly && partners_keep_up))
    return fmt::format("even the optimizer, whose work is fixed, takes {:.0f}% longer{}",
                       100 * seen.optimizer_slowdown,
                       seen.gauges.text.empty() ? "" : ", and " + seen.gauges.text);
  if (is_larger || seen.has_experts) return "";
  if (seen.kernels.shapes && std::abs(*seen.kernels.shapes) < growth_of_same_shapes &&
      seen.kernels.are_products_slower)
    return "matrix products of the same shapes take longer";
  if (!seen.has_sizes || (seen.optimizer == Slowed::no && !seen.kernels.are_only_products_slower)) return "";
  if (partners_keep_up)
    return "the launch sizes are the same, and the ranks that work on its batch are not slow";
  return seen.kernels.are_all_slower && seen.optimizer != Slowed::no && seen.partners != Slowed::yes
             ? "nearly every kernel takes longer, with the same launch sizes"
             : "";
}

// What shows more work although the launches do not, or nothing.
std::string sign_of_hidden_work(const AllEvidence& seen) {
  if (seen.kernels.is_only_attention_slower)
    return "attention takes longer and matrix products do not, as with longer sequences";
  if (seen.partners == Slowed::yes && seen.optimizer != Slowed::partly)
    return "the ranks that work on its batch take longer too";
  const bool is_contradicted = (seen.partners == Slowed::no && !seen.has_experts) ||
                               seen.kernels.are_only_products_slower || seen.gauges.is_protected;
  return seen.optimizer == Slowed::no && !is_contradicted
             ? "the optimizer, whose work is fixed, takes no longer"
             : "";
}

std::string what_would_tell(const AllEvidence& seen, const RankSummary& own, bool is_a_stage) {
  std::string text = seen.has_sizes ? "The launch sizes are the same, but nothing shows"
                                    : "The trace has no launch sizes, and nothing else shows";
  text += " whether that is more work or a slower GPU";
  if (!seen.gauges.text.empty()) text += "; " + seen.gauges.text;
  if (seen.partners == Slowed::no) text += "; the ranks that work on its batch are not slow";
  if (is_a_stage && seen.lasting)
    return text +
           ". It is a stage of the pipeline, so move layers from it to the other stages; if it has no more "
           "work than they do, try another GPU.";
  return text + ". " + (own.process.reduced ? "Record it in full, with --gpu-profile-ranks, or run" : "Run") +
         " it on another GPU, and see whether the lag stays with the rank.";
}

}  // namespace

bool explains_slowdown(const GaugeEvidence& gauges, double slowdown) {
  return gauges.clock_slowdown > 0 &&
         gauges.clock_slowdown >=
             (gauges.is_protected ? explaining_part_if_protected : explaining_part) * slowdown;
}

bool is_more_work(double growth, double slowdown) {
  return growth > 0 && growth >= std::min(least_growth, explaining_part * slowdown);
}

Verdict judge_compute(const RankSummary& own, const RankSummary& other, const std::vector<size_t>& cells,
                      bool lasting, const Roles& roles) {
  std::vector<SlowCell> slow;
  Time lag{0};
  const auto lag_in = [&](size_t cell) { return own.cells[cell].compute - other.cells[cell].compute; };
  for (const size_t cell : cells) lag += lag_in(cell);
  // The end of a slow step reaches into the next cell, which shows nothing of the cause.
  for (const size_t cell : cells) {
    if (lasting || 2 * lag_in(cell) >= divided(lag, cells.size())) slow.push_back({&own, &other, cell});
  }
  AllEvidence seen{
      weigh_cells(slow, roles), {}, weigh_gauges(own, other), lasting, own.get<ExpertTurns>().turns > 0};
  if (lasting) seen.kernels = weigh_kernels(own, other, lag, seen.slowdown);
  const auto verdict = [&](const char* cause, std::string text) {
    return Verdict{cause, std::move(text), seen.slowdown};
  };
  const bool is_alone = !seen.shares_gpu && !seen.gauges.has_guest;
  if (std::string sign = is_alone ? sign_of_slow_gpu(seen) : ""; !sign.empty()) return verdict("gpu", sign);
  if (std::string sign = sign_of_larger_work(seen); !sign.empty()) return verdict("imbalance", sign);
  if (seen.shares_gpu)
    return verdict("",
                   "It shares its GPU with another rank, which may be all that slows it. Give each rank a "
                   "GPU of its own.");
  if (seen.gauges.has_guest)
    return verdict("", "More processes use its GPU than the others' GPUs. Find them with nvidia-smi on " +
                           own.process.host + ".");
  if (std::string sign = sign_of_hidden_work(seen); !sign.empty()) return verdict("imbalance", sign);
  return verdict("", what_would_tell(seen, own, roles.is_a_stage_alone(own)));
}

}  // namespace gpu_profile
