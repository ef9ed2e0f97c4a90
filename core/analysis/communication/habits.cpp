#include "core/analysis/communication/habits.hpp"

#include <fmt/core.h>

namespace gpu_profile {
namespace {

// Of the ranks' time. Leaving out a reduction is one line, and the other two fixes take some work.
constexpr Percent least_repeated_cost{3}, least_small_cost{5}, least_exposed_cost{5};
// With two micro-batches, half of the backward passes are followed by another.
constexpr Percent least_repeated_rounds{40};
// Fewer in a row are a handful of metrics, and not worth a buffer.
constexpr uint64_t least_small_calls_in_step = 16;
// In bytes a second: what one large message is taken to get, where the flow has none to show it.
constexpr double usual_bandwidth = 10e9;
// Packing the small messages, and the one call that is left, take some of what they take now.
constexpr double most_gained_by_merging = 0.9;
// DDP's last bucket comes after the backward pass too, but has less of the gradients than this.
constexpr Percent least_after_backward{80};
// A reduction that is launched after the backward pass overlaps only with its tail, and a blocking call with
// nothing.
constexpr Percent most_hidden_after_backward{10}, most_hidden_when_blocking{1};
// Fewer calls in a pass do not show that the program waits for each.
constexpr uint64_t least_blocking_calls = 4;
// Where the GPU waits for the host this much, a call that does not block has no compute beside it either.
constexpr Percent most_idle_when_blocking{20};
// The last gradients are ready only as the pass ends, and the first only some way into it.
constexpr double most_hidden_by_overlap = 0.8;

bool is_judged_by_names(const RankFlow& one) {
  return !one.rank->process.reduced;
}

bool could_overlap(const RankFlow& one, size_t steps) {
  const Flow& flow = *one.flow;
  const Time running = flow.time.hidden + flow.time.transfer;
  if (flow.is_slight && flow.bytes > flow.calls) return false;
  if (flow.reduces() && flow.after_backward.calls > 0 &&
      reaches(flow.after_backward.bytes, least_after_backward, flow.all.bytes))
    return !exceeds(flow.time.hidden, most_hidden_after_backward, running);
  if (exceeds(flow.time.hidden, most_hidden_when_blocking, running)) return false;
  return flow.all.calls >= least_blocking_calls * std::max<uint64_t>(flow.rounds, steps) &&
         !exceeds(one.rank->steady.idle, most_idle_when_blocking, one.rank->steady.total());
}

}  // namespace

std::optional<Finding> find_repeated_reduction(TransferLedger& ledger) {
  FlowGains gains;
  bool is_sharded = false;
  for (const RankFlow& one : ledger.flows()) {
    const Flow& flow = *one.flow;
    if (one.role != GroupRole::data || flow.role != GroupRole::data || flow.repeated.calls == 0 ||
        !reaches(flow.repeated_rounds, least_repeated_rounds, flow.rounds))
      continue;
    gains.push_back({one, flow.repeated.exposed});
    is_sharded |= flow.operation == Operation::reduce_scatter;
  }
  std::optional<Finding> found = ledger.charge("repeated-reduction", gains, least_repeated_cost, true);
  if (!found) return found;
  const Flow& flow = *costliest_flow(gains).flow;
  const uint64_t updates = flow.rounds - flow.repeated_rounds;
  found->text = fmt::format(
      "The same gradients are reduced in each of {} micro-batches, and that communication is exposed for {}. "
      "Only the last {}{} before an update is needed. {}",
      (flow.rounds + updates / 2) / updates, ledger.cost_text(*found), flow.name, in_range(found->range),
      is_sharded
          ? "Run the other micro-batches under no_sync(), or with set_requires_gradient_sync(False) in "
            "FSDP2. That costs memory, since each rank then keeps whole gradients."
          : "Run the other micro-batches, with their forward passes, under the model's no_sync().");
  return found;
}

std::optional<Finding> find_small_collectives(TransferLedger& ledger) {
  FlowGains gains;
  Transfers all;
  for (const RankFlow& one : ledger.flows()) {
    const Flow& flow = *one.flow;
    // The others' calls each wait for the layer before, and the next layer for them.
    if ((one.role != GroupRole::data && one.role != GroupRole::unknown) || !is_judged_by_names(one) ||
        flow.operation == Operation::send_receive ||
        flow.mergeable.calls < least_small_calls_in_step * ledger.steps())
      continue;
    const double bandwidth = flow.large.calls > 0 ? flow.large.bandwidth() : usual_bandwidth;
    const Time moving = scaled(1s, static_cast<double>(flow.mergeable.bus_bytes) / bandwidth);
    const double gained = std::min(1 - ratio(moving, flow.mergeable.whole), most_gained_by_merging);
    if (gained <= 0) continue;
    gains.push_back({one, scaled(flow.mergeable.exposed, gained)});
    all += flow.mergeable;
  }
  std::optional<Finding> found = ledger.charge("small-collectives", gains, least_small_cost, true);
  if (!found) return found;
  const RankFlow& worst = costliest_flow(gains);
  found->text = fmt::format(
      "Communication in many small collectives costs {}. {} is called{} {} with {} on average, and takes {} "
      "each "
      "time. {}",
      ledger.cost_text(*found), worst.flow->name, in_range(found->range), ledger.how_often(all.calls, *found),
      format_bytes(static_cast<double>(all.bytes) / static_cast<double>(all.calls)),
      format_time(divided(all.whole, all.calls)),
      worst.role == GroupRole::data && worst.flow->reduces()
          ? "Put the tensors into one flat buffer and reduce that. For gradients DistributedDataParallel "
            "does "
            "so, in buckets of bucket_cap_mb."
          : "Put the tensors into one buffer, and send that in one call.");
  return found;
}

std::optional<Finding> find_exposed_communication(TransferLedger& ledger) {
  FlowGains gains;
  for (const RankFlow& one : ledger.flows()) {
    const Flow& flow = *one.flow;
    const bool gathers = flow.operation == Operation::all_gather;
    if (one.role != GroupRole::data || !is_judged_by_names(one) ||
        !(gathers || flow.role == GroupRole::data) || !could_overlap(one, ledger.steps()))
      continue;
    gains.push_back({one, scaled(std::min(flow.all.exposed, flow.room), most_hidden_by_overlap)});
  }
  std::optional<Finding> found = ledger.charge("exposed-communication", gains, least_exposed_cost, true);
  if (!found) return found;
  const Flow& flow = *costliest_flow(gains).flow;
  const bool comes_late = reaches(flow.after_backward.bytes, least_after_backward, flow.all.bytes);
  const char* advice =
      !flow.reduces()
          ? "gathers weights with no compute beside it. Gather each layer's weights while the layer before "
            "computes: turn on FSDP's prefetching, DeepSpeed's overlap_comm or Megatron's "
            "--overlap-param-gather."
      : comes_late ? "reduces the gradients only after the backward pass. Reduce each layer's as soon as "
                     "they are ready: "
                     "use DistributedDataParallel with a bucket_cap_mb well below the model's size, FSDP on "
                     "each layer, "
                     "DeepSpeed's overlap_comm or Megatron's --overlap-grad-reduce."
                   : "stops the backward pass each time that it reduces gradients. Call it with "
                     "async_op=True and wait "
                     "just before the optimizer, or turn on DeepSpeed's overlap_comm.";
  found->text = fmt::format("Communication that could overlap with compute is exposed for {}. {}{} {}",
                            ledger.cost_text(*found), flow.name, in_range(found->range), advice);
  return found;
}

}  // namespace gpu_profile
