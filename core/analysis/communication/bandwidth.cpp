#include "core/analysis/communication/bandwidth.hpp"

#include <fmt/core.h>

#include <bit>

#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Of the time of the slow groups' own ranks.
constexpr Percent least_bandwidth_cost{5};
// Compute beside a collective, or other traffic, slows it by less than this.
constexpr double most_of_peers_bandwidth = 0.5;
// Ranks with no switch between them, or on different sockets, still get more of their link than this.
constexpr double most_of_link = 0.1;
// What large collectives get of a link that works: NVLink is their own, and PCIe shared with other GPUs.
constexpr double usual_of_nvlink = 0.5, usual_of_pcie = 0.25;
// A card with fewer has a bridge to one neighbour, and not to all GPUs of its host.
constexpr uint32_t least_nvlinks_to_all = 6;
// In bytes a second and lane, in each direction, by generation.
constexpr std::array pcie_lane_rates{0.0, 250e6, 500e6, 985e6, 1969e6, 3938e6, 7563e6};
// An error of the clocks moves the split between waiting and transfer, and has to be small beside a transfer.
constexpr int least_transfer_in_clock_errors = 10;
// One slow call may be the one that made the connections.
constexpr uint64_t least_large_calls = 3;

// The large messages of one operation in one communicator.
struct GroupRate {
  std::vector<RankFlow> flows;
  Transfers large;
  std::set<std::string_view> hosts;

  [[nodiscard]] RankGroup ranks() const {
    RankGroup all;
    for (const RankFlow& one : flows) all.push_back(one.rank);
    return all;
  }
};

struct KnownLink {
  std::string name;
  double rate = 0, usual = 0;
};

std::string rate_text(double rate) {
  return format_bytes(rate) + "/s";
}

std::vector<GroupRate> rates_of_groups(const Judged& judged, const TransferLedger& ledger,
                                       const Findings& earlier) {
  // Ranks that share a GPU take turns on it, which looks like a slow link.
  std::map<std::string_view, int> users;
  for (const RankSummary* rank : judged.ranks) {
    for (const DeviceTime& used : rank->gpus) users[used.gpu.uuid] += used.gpu.uuid.empty() ? 0 : 1;
  }
  std::set<Rank> blamed;
  for (const Finding& finding : earlier) {
    if (finding.cause == "network") blamed.insert(finding.ranks.begin(), finding.ranks.end());
  }
  std::map<std::pair<uint64_t, std::string_view>, GroupRate> groups;
  for (const RankFlow& one : ledger.flows()) {
    const Flow& flow = *one.flow;
    const bool shares = std::any_of(one.rank->gpus.begin(), one.rank->gpus.end(),
                                    [&](const DeviceTime& used) { return users[used.gpu.uuid] > 1; });
    if (shares || blamed.contains(one.rank->identity.rank) || flow.large.calls < least_large_calls ||
        !(flow.reduces() || flow.operation == Operation::all_gather))
      continue;
    GroupRate& group = groups[{flow.communicator, flow.name}];
    group.flows.push_back(one);
    group.large += flow.large;
    group.hosts.insert(one.rank->process.host);
  }
  std::vector<GroupRate> rates;
  for (auto& [key, group] : groups) {
    const Time error = group.hosts.size() > 1 ? judged.clock_error : Time(0);
    if (std::ssize(group.flows) == group.flows[0].flow->size &&
        divided(group.large.whole, group.large.calls) > error * least_transfer_in_clock_errors)
      rates.push_back(std::move(group));
  }
  return rates;
}

// The slow groups of one finding. Its text is about the slowest.
struct SlowGroups {
  FlowGains gains;
  const GroupRate* slowest = nullptr;
  double part = 1;  // of the bandwidth that it should have

  // Returns whether it is the slowest so far.
  bool add(const GroupRate& group, double expected) {
    const double own = group.large.bandwidth() / expected;
    for (const RankFlow& one : group.flows)
      gains.push_back({one, std::min(scaled(one.flow->large.whole, 1 - own), one.flow->large.exposed)});
    if (own >= part) return false;
    slowest = &group;
    part = own;
    return true;
  }

  [[nodiscard]] std::string opening(const Finding& finding, const TransferLedger& ledger) const {
    return fmt::format("Slow communication among {} costs {}. {}{} of {} moves {}", name_ranks(finding.ranks),
                       ledger.cost_text(finding), slowest->flows[0].flow->name, in_range(finding.range),
                       name_with_places(slowest->ranks()), rate_text(slowest->large.bandwidth()));
  }
};

// A tensor group belongs on one host, so it is held against those that are. Others may have to span hosts.
std::optional<Finding> below_peers(const std::vector<GroupRate>& groups, TransferLedger& ledger) {
  std::map<std::tuple<GroupRole, int, std::string_view, size_t, uint64_t>, std::vector<const GroupRate*>>
      alike;
  for (const GroupRate& group : groups) {
    const RankFlow& first = group.flows[0];
    if (first.role == GroupRole::unknown) continue;
    alike[{first.role, first.flow->size, first.flow->name,
           first.role == GroupRole::tensor ? 0 : group.hosts.size(),
           std::bit_width(group.large.bus_bytes / group.large.calls)}]
        .push_back(&group);
  }
  SlowGroups slow;
  const GroupRate* example = nullptr;
  for (auto& [key, peers] : alike) {
    std::sort(peers.begin(), peers.end(),
              [](auto* a, auto* b) { return a->large.bandwidth() < b->large.bandwidth(); });
    const GroupRate* usual = peers[peers.size() / 2];
    for (const GroupRate* group : peers) {
      if (group->large.bandwidth() < most_of_peers_bandwidth * usual->large.bandwidth() &&
          slow.add(*group, usual->large.bandwidth()))
        example = usual;
    }
  }
  std::optional<Finding> found = ledger.charge("low-bandwidth", slow.gains, least_bandwidth_cost, false);
  if (!found || example == nullptr) return std::nullopt;
  const size_t hosts = slow.slowest->hosts.size();
  found->reason = "below-peers";
  found->text = fmt::format(
      "{}, where other {} groups of that size move {}. {}", slow.opening(*found, ledger),
      role_name(example->flows[0].role), rate_text(example->large.bandwidth()),
      hosts > example->hosts.size()
          ? fmt::format("This group spans {}, and they span {}: place its ranks together.",
                        counted(hosts, "node"), example->hosts.size())
      : hosts > 1
          ? "Check the NICs and switch ports of its nodes; NCCL_DEBUG=INFO shows which NIC each rank uses."
          : "Check the links between its GPUs with nvidia-smi topo -m and nvidia-smi nvlink -s.");
  return found;
}

// Nothing if NVML did not tell.
std::optional<KnownLink> link_of(const RankSummary& rank) {
  if (rank.gpus.size() != 1) return std::nullopt;
  const GpuInfo& gpu = rank.gpus[0].gpu;
  const GpuLimits& limits = gpu.limits;
  if (limits.nvlinks >= least_nvlinks_to_all && limits.nvlink_mb_per_s > 0 &&
      !has_any(gpu.name, {"PCIe", "PCIE", "NVL"})) {
    const double rate = 1e6 * limits.nvlinks * limits.nvlink_mb_per_s;
    return KnownLink{"NVLink", rate, usual_of_nvlink * rate};
  }
  if (limits.max_pcie_generation >= pcie_lane_rates.size()) return std::nullopt;
  const double rate = pcie_lane_rates.at(limits.max_pcie_generation) * limits.max_pcie_width;
  if (rate <= 0) return std::nullopt;
  return KnownLink{fmt::format("PCIe {} x{}", limits.max_pcie_generation, limits.max_pcie_width), rate,
                   usual_of_pcie * rate};
}

// The speed of the network between hosts is not recorded.
std::optional<Finding> below_link(const std::vector<GroupRate>& groups, const std::vector<Rank>& named,
                                  TransferLedger& ledger) {
  SlowGroups slow;
  KnownLink example;
  for (const GroupRate& group : groups) {
    if (group.hosts.size() > 1 ||
        std::binary_search(named.begin(), named.end(), group.flows[0].rank->identity.rank))
      continue;
    KnownLink weakest{"", std::numeric_limits<double>::infinity()};
    for (const RankFlow& one : group.flows) {
      if (KnownLink own = link_of(*one.rank).value_or(KnownLink()); own.rate < weakest.rate)
        weakest = std::move(own);
    }
    if (group.large.bandwidth() < most_of_link * weakest.rate && slow.add(group, weakest.usual))
      example = weakest;
  }
  std::optional<Finding> found = ledger.charge("low-bandwidth", slow.gains, least_bandwidth_cost, false);
  if (!found) return found;
  found->reason = "below-link";
  found->text = fmt::format(
      "{}, where the GPUs' {} can carry {}. Run with NCCL_DEBUG=INFO to see which way NCCL takes, and check "
      "that "
      "NCCL_P2P_DISABLE and NCCL_SHM_DISABLE are not set and that each rank can see the others' GPUs.",
      slow.opening(*found, ledger), example.name, rate_text(example.rate));
  return found;
}

}  // namespace

void find_low_bandwidth(const Judged& judged, TransferLedger& ledger, Findings& findings) {
  const std::vector<GroupRate> groups = rates_of_groups(judged, ledger, findings);
  std::vector<Rank> named;
  if (std::optional<Finding> found = below_peers(groups, ledger))
    named = findings.emplace_back(std::move(*found)).ranks;
  if (std::optional<Finding> found = below_link(groups, named, ledger)) findings.push_back(std::move(*found));
}

}  // namespace gpu_profile
