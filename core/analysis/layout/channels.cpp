#include "core/analysis/layout/channels.hpp"

namespace gpu_profile {
namespace {

// Packing a message takes less than this part of the compute between two exchanges, and a light stage's
// forward pass takes more.
constexpr double most_compute_in_burst = 0.08;
// A stage has two neighbours, and a ring beside it two more. A rank with this many is in no pipeline.
constexpr size_t most_channels = 32;

using CallsInOrder = std::vector<const PlacedCollective*>;

bool updates_between(const PlacedCollective& earlier, const PlacedCollective& later,
                     const ProgramOrder& order) {
  for (Index pass = earlier.pass + 1; pass <= later.pass; ++pass) {
    if (order.passes[pass].kind == ModelPass::Kind::update) return true;
  }
  return false;
}

// The length of the stretch of compute between two calls that a moment of compute typically lies in.
Time typical_stretch(const CallsInOrder& calls) {
  double sum = 0, squares = 0;
  for (size_t index = 1; index < calls.size(); ++index) {
    const auto length =
        static_cast<double>((calls[index]->compute_before - calls[index - 1]->compute_before).count());
    sum += length;
    squares += length * length;
  }
  return Time(sum > 0 ? std::llround(squares / sum) : 0);
}

class ChannelSums {
 public:
  ChannelSums(const RankInput& rank, const ProgramOrder& order) : rank_(rank), order_(order) {}

  // Returns whether the burst begins with a send.
  std::optional<bool> add_burst(std::span<const PlacedCollective* const> burst) {
    std::vector<ChannelEnd*> used;
    for (const PlacedCollective* placed : burst) {
      for (const NcclCall& call : nccl_calls_in(rank_.collectives.all[placed->collective], rank_.timeline)) {
        const bool sends = rank_.timeline.names[call.name] != "ncclRecv";
        const auto channel = channel_of(call.communicator, call.peer, !sends, rank_.communicator_ranks);
        if (call.peer < 0 || !channel || ends_.size() > most_channels) continue;
        ChannelEnd& end = ends_.try_emplace({*channel, sends}, ChannelEnd{*channel, call.communicator, sends})
                              .first->second;
        end.bytes += std::max<uint64_t>(call.bytes, 1);
        if (std::find(used.begin(), used.end(), &end) == used.end()) used.push_back(&end);
      }
    }
    if (used.empty()) return std::nullopt;
    const bool is_one_way = std::all_of(used.begin(), used.end(),
                                        [&](const ChannelEnd* end) { return end->sends == used[0]->sends; });
    for (ChannelEnd* end : used) {
      ++end->bursts;
      end->one_way_bursts += is_one_way ? 1 : 0;
      end->forward_bursts += order_.kind_at(*burst[0]) == ModelPass::Kind::forward ? 1 : 0;
    }
    return used[0]->sends;
  }

  [[nodiscard]] std::vector<ChannelEnd> ends() const {
    std::vector<ChannelEnd> all;
    for (const auto& [key, end] : ends_) all.push_back(end);
    return all.size() > most_channels ? std::vector<ChannelEnd>() : all;
  }

 private:
  const RankInput& rank_;
  const ProgramOrder& order_;
  std::map<std::pair<uint64_t, bool>, ChannelEnd> ends_;
};

}  // namespace

void add_channels(const RankInput& rank, const ProgramOrder& order, const std::vector<Operation>& operations,
                  Traffic& traffic) {
  CallsInOrder calls;
  for (const PlacedCollective& call : order.calls) {
    const Collective& one = rank.collectives.all[call.collective];
    if (operations[call.collective] == Operation::send_receive && one.is_first_part &&
        rank.grid.steady.holds(one.last_arrival))
      calls.push_back(&call);
  }
  const Time most_between = scaled(typical_stretch(calls), most_compute_in_burst);
  ChannelSums sums(rank, order);
  for (size_t first = 0, end = 1; first < calls.size(); first = end++) {
    while (end < calls.size() &&
           calls[end]->compute_before - calls[end - 1]->compute_before <= most_between &&
           !updates_between(*calls[end - 1], *calls[end], order))
      ++end;
    const std::optional<bool> sends = sums.add_burst(std::span(calls).subspan(first, end - first));
    if (sends && first > 0 && updates_between(*calls[first - 1], *calls[first], order))
      traffic.sends_first += *sends ? 1 : -1;
  }
  traffic.channels = sums.ends();
}

}  // namespace gpu_profile
