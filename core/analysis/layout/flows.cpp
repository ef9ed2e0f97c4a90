#include "core/analysis/layout/flows.hpp"

#include <set>

#include "core/analysis/layout/flow_role.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Each rank sends them to the root, and a job with five kinds of parallelism has about twenty.
constexpr size_t most_flows = 64;
// Among fewer ranks, a pipeline's stage or a part of a grid has all the others as its neighbours.
constexpr int least_ranks_beyond_neighbours = 4;

Operation operation_named(const std::string& name) {
  std::string plain = lower_case(name);
  std::erase(plain, '_');
  if (has_any(plain, {"dispatch", "combine"})) return Operation::expert_exchange;
  if (has_any(plain, {"alltoall"})) return Operation::all_to_all;
  if (has_any(plain, {"reducescatter"})) return Operation::reduce_scatter;
  if (has_any(plain, {"reduce"})) return Operation::all_reduce;
  return has_any(plain, {"gather"}) ? Operation::all_gather : Operation::other;
}

// PyTorch makes an all-to-all of a group of sends and receives, with itself among the peers.
bool is_all_to_all(std::span<const NcclCall> calls, const RankInput& rank) {
  if (calls.size() < 3) return false;
  const auto own = rank.communicator_ranks.find(calls[0].communicator);
  if (own == rank.communicator_ranks.end()) return false;
  std::set<int> sent_to, received_from;
  for (const NcclCall& call : calls) {
    if (call.communicator == own->first)
      (rank.timeline.names[call.name] == "ncclRecv" ? received_from : sent_to).insert(call.peer);
  }
  const bool has_itself = sent_to.erase(own->second.rank) + received_from.erase(own->second.rank) > 0;
  const int peers = static_cast<int>(std::min(sent_to.size(), received_from.size()));
  return has_itself ? peers > 0
                    : own->second.size >= least_ranks_beyond_neighbours && peers + 1 == own->second.size;
}

// Makes one flow of its calls, which come in the program's order.
class FlowSum {
 public:
  FlowSum(const RankInput& rank, const ProgramOrder& order, const CollectiveAccount& account)
      : rank_(rank), order_(order), account_(account) {}

  Flow of(const std::vector<const PlacedCollective*>& calls, Operation operation) && {
    const Collective& first = rank_.collectives.all[calls[0]->collective];
    flow_.communicator = first.communicator;
    flow_.name = rank_.collectives.names[first.name];
    flow_.operation = operation;
    std::map<Index, Time> by_range;
    for (const PlacedCollective* call : calls) {
      add(*call);
      by_range[call->range] += account_.of(call->collective).transfer;
    }
    flow_.range = rank_.tree.path_of(largest_entry(by_range).first);
    give_role(flow_, calls, order_, rank_);
    if (flow_.reduces()) add_rounds(calls);
    return std::move(flow_);
  }

 private:
  [[nodiscard]] Transfers transfers_of(const PlacedCollective& call) const {
    const Collective& one = rank_.collectives.all[call.collective];
    const StepGrid& grid = rank_.grid;
    if (!one.matched || !grid.steady.holds(one.last_arrival) || grid.slow.holds(one.last_arrival)) return {};
    const uint64_t first = one.is_first_part ? 1 : 0;
    return {first, first * one.bytes, first * one.bus_bytes, one.transferring().length(),
            account_.of(call.collective).transfer};
  }

  // A solver needs each dot product at once. Gradients are not needed before the update, unlike the sums of
  // SyncBatchNorm, which look the same.
  [[nodiscard]] bool could_join_previous(const PlacedCollective& call) const {
    if (previous_ == nullptr || previous_->pass != call.pass) return false;
    if (previous_->compute_before == call.compute_before) return true;
    if (!order_.trains() || order_.has.shares_statistics) return false;
    return previous_->layers_before == call.layers_before ||
           order_.kind_at(call) == ModelPass::Kind::backward;
  }

  void add(const PlacedCollective& call) {
    const Collective& one = rank_.collectives.all[call.collective];
    flow_.size = std::max(flow_.size, one.size);
    flow_.time += account_.of(call.collective);
    if (one.is_first_part && rank_.grid.steady.holds(one.last_arrival)) {
      ++flow_.calls;
      flow_.bytes += one.bytes;
    }
    const Transfers transfers = transfers_of(call);
    flow_.all += transfers;
    if (one.bus_bytes >= least_large_bytes) flow_.large += transfers;
    if (one.bytes > 0 && one.bytes <= most_small_bytes && could_join_previous(call))
      flow_.mergeable += transfers;
    // Gradients could be reduced beside the pass that makes them, and new weights gathered beside the next.
    Index beside = call.pass;
    if (order_.kind_at(call) == ModelPass::Kind::update) beside = flow_.reduces() ? beside - 1 : beside + 1;
    if (transfers.calls > 0 && beside < order_.passes.size() && std::exchange(last_beside_, beside) != beside)
      flow_.room += order_.passes[beside].compute;
    previous_ = &call;
  }

  // A round is the calls in one backward pass and after it.
  void add_rounds(const std::vector<const PlacedCollective*>& calls) {
    Transfers before;
    Index pass_before = 0;
    for (auto first = calls.begin(), end = first; first != calls.end(); first = end) {
      const Index pass = (*first)->pass;
      end =
          std::find_if(first, calls.end(), [&](const PlacedCollective* call) { return call->pass != pass; });
      if (order_.passes[pass].kind != ModelPass::Kind::backward) continue;
      Transfers round;
      for (auto call = first; call != end; ++call) {
        round += transfers_of(**call);
        if ((*call)->compute_before == end[-1]->compute_before ||
            (order_.has.layer && (*call)->layers_before == end[-1]->layers_before))
          flow_.after_backward += transfers_of(**call);
      }
      const bool updated =
          std::any_of(&order_.passes[pass_before], &order_.passes[pass],
                      [](const ModelPass& one) { return one.kind == ModelPass::Kind::update; });
      if (!updated && round.bytes > 0 && round.bytes == before.bytes && round.calls == before.calls) {
        flow_.repeated += before;
        ++flow_.repeated_rounds;
      }
      flow_.rounds += round.calls > 0 ? 1 : 0;
      before = round;
      pass_before = pass;
    }
  }

  const RankInput& rank_;
  const ProgramOrder& order_;
  const CollectiveAccount& account_;
  Flow flow_;
  const PlacedCollective* previous_ = nullptr;
  Index last_beside_ = no_index;
};

// An optimizer of plain kernels is not seen, and every step would then seem to be a micro-batch.
bool sees_updates(const ProgramOrder& order, const StepGrid& grid) {
  const auto updates =
      static_cast<size_t>(std::count_if(order.passes.begin(), order.passes.end(), [](const ModelPass& pass) {
        return pass.kind == ModelPass::Kind::update;
      }));
  return order.has.optimizer || (updates > 0 && updates + 1 >= grid.steady_steps);
}

}  // namespace

CollectiveAccount::CollectiveAccount(const Collectives& collectives, const StepGrid& grid)
    : collectives_(collectives), grid_(grid) {
  entries_.reserve(collectives.all.size());
  for (const Collective& one : collectives.all) entries_.push_back({one.span, one.transferring(), {}});
  for (const auto part : {&Entry::span, &Entry::transferring}) {
    std::vector<Interval*> spans;
    for (Entry& entry : entries_) spans.push_back(&(entry.*part));
    sort_nearly_sorted(spans, [](const Interval* a, const Interval* b) { return a->start < b->start; });
    for (Time taken = -never; Interval * span : spans) {
      span->start = std::max(span->start, taken);
      taken = std::max(taken, span->end);
    }
  }
}

void CollectiveAccount::add(const Partition& partition) {
  if (entries_.empty()) return;
  const IntervalSet transfer = both(partition.transfer, grid_.steady);
  const IntervalSet wait = both(partition.wait, grid_.steady);
  const IntervalSet hidden = both(partition.hidden, grid_.steady);
  for (size_t index = 0; Entry & entry : entries_) {
    const Collective& one = collectives_.all[index++];
    if (one.span.within(partition.span).length() == Time(0)) continue;
    if (entry.transferring.length() > Time(0))
      (one.matched ? entry.time.transfer : entry.time.unmatched) +=
          transfer.length_within(entry.transferring);
    if (entry.span.length() == Time(0)) continue;
    entry.time.wait += wait.length_within(entry.span);
    entry.time.hidden += hidden.length_within(entry.span);
  }
}

std::span<const NcclCall> nccl_calls_in(const Collective& collective, const Timeline& timeline) {
  const NcclLaunch* launch =
      collective.work == no_index ? nullptr : timeline.nccl_launch_of(timeline.work[collective.work]);
  if (launch == nullptr) return {};
  return std::span(timeline.nccl_calls).subspan(launch->first, launch->end - launch->first);
}

std::vector<Operation> operations_of(const RankInput& rank) {
  std::vector<Operation> by_name, operations;
  for (const std::string& name : rank.collectives.names) by_name.push_back(operation_named(name));
  for (const Collective& one : rank.collectives.all) {
    operations.push_back(!one.point_to_point || by_name[one.name] != Operation::other ? by_name[one.name]
                         : is_all_to_all(nccl_calls_in(one, rank.timeline), rank)     ? Operation::all_to_all
                                                                                  : Operation::send_receive);
  }
  return operations;
}

std::vector<Flow> flows_of(const RankInput& rank, const ProgramOrder& order,
                           const std::vector<Operation>& operations, const CollectiveAccount& account) {
  std::map<std::tuple<uint64_t, Index, Operation>, std::vector<const PlacedCollective*>> calls;
  for (const PlacedCollective& call : order.calls) {
    const Collective& one = rank.collectives.all[call.collective];
    if (rank.grid.steady.holds(one.last_arrival) || rank.grid.steady.length_within(one.span) > Time(0))
      calls[{one.communicator, one.name, operations[call.collective]}].push_back(&call);
  }
  std::vector<Flow> flows;
  for (const auto& [key, own] : calls) {
    Flow& flow = flows.emplace_back(FlowSum(rank, order, account).of(own, std::get<Operation>(key)));
    if (flow.repeated_rounds > 0 && !sees_updates(order, rank.grid)) flow.repeated = {};
  }
  std::stable_sort(flows.begin(), flows.end(), [](const Flow& a, const Flow& b) {
    return a.time.exposed() + a.time.hidden > b.time.exposed() + b.time.hidden;
  });
  flows.resize(std::min(flows.size(), most_flows));
  return flows;
}

}  // namespace gpu_profile
