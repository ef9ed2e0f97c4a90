#include "core/pipeline/replay_across.hpp"

#include "core/analysis/replay/savings.hpp"
#include "core/base/parallel.hpp"
#include "core/pipeline/swap_rows.hpp"

namespace gpu_profile {
namespace {

// A program, and a stretch of its sample.
using StretchKey = std::pair<size_t, size_t>;
using KeyedGraph = std::pair<StretchKey, replay::Graph>;
using KeyedResult = std::pair<StretchKey, replay::StretchResult>;

// The root has the most to do, so it is the last to get a stretch.
std::vector<std::vector<KeyedGraph>> graphs_by_owner(const std::vector<replay::Order>& orders,
                                                     std::vector<std::vector<RankGraphs>> own,
                                                     size_t members) {
  std::vector<std::vector<KeyedGraph>> by_owner(members);
  for (size_t program = 0; program < own.size(); ++program) {
    const std::vector<Rank>& wanted = orders[program].ranks;
    for (RankGraphs& rank : own[program]) {
      for (size_t stretch = 0; stretch < rank.by_stretch.size(); ++stretch) {
        replay::Graph& graph = rank.by_stretch[stretch];
        if (std::binary_search(wanted.begin(), wanted.end(), graph.rank))
          by_owner[(program + stretch + 1) % members].emplace_back(StretchKey(program, stretch),
                                                                   std::move(graph));
      }
    }
  }
  return by_owner;
}

}  // namespace

void replay_across(Exchange& exchange, std::vector<Program>& programs, const std::vector<RankGroup>& ranks,
                   std::vector<std::vector<RankGraphs>> own) {
  if (std::all_of(programs.begin(), programs.end(),
                  [](const Program& one) { return one.replay.sample.stretches.empty(); }))
    return;
  std::vector<replay::Order> orders;
  for (size_t program = 0; program < ranks.size(); ++program)
    orders.push_back(replay::order_for(programs[program], ranks[program]));
  orders = from_wire<decltype(orders)>(exchange.broadcast(to_wire(orders)));

  std::map<StretchKey, std::vector<replay::Graph>> owned;
  for (std::vector<KeyedGraph>& graphs :
       swap_rows(exchange, graphs_by_owner(orders, std::move(own), exchange.size()))) {
    for (auto& [key, graph] : graphs) owned[key].push_back(std::move(graph));
  }
  std::vector<KeyedResult> results;
  for (const auto& [key, graphs] : owned) results.emplace_back(key, replay::StretchResult());
  for_each_in_parallel(results.size(), [&](size_t index) {
    auto& [key, result] = results[index];
    result =
        replay::replay_stretch(orders[key.first], programs[key.first], key.second, std::move(owned.at(key)));
  });

  std::vector<std::vector<replay::StretchResult>> by_program(programs.size());
  for (std::string& bytes : exchange.gather(to_wire(results))) {
    for (auto& [key, result] : from_wire<std::vector<KeyedResult>>(std::move(bytes)))
      by_program[key.first].push_back(std::move(result));
  }
  for (size_t program = 0; program < ranks.size(); ++program)
    replay::conclude_savings(orders[program], by_program[program], ranks[program], programs[program]);
}

}  // namespace gpu_profile
