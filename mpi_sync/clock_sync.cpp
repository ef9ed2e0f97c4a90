#include "mpi_sync/clock_sync.hpp"

#include <cstring>

namespace gpu_profile {
namespace {

// Both sides spin between two pings, so they give up a peer that is silent for this long.
constexpr Time ping_timeout = 1s;

// A measurement ends at whichever limit comes first. More pings narrow the error, but keep a CPU busy for
// longer, so the budget is small while the job runs.
struct PingBudget {
  int most_pings;
  Time most_time;
};
constexpr PingBudget thorough_budget{200, 200ms};
constexpr PingBudget brief_budget{50, 20ms};

struct Ping {
  uint64_t round;
  bool last;  // wants no answer
};

struct Pong {
  uint64_t round;
  Time first_nodes_clock;
  Time error;  // `never` if the parent does not know its own offset
};

template <class Packet>
std::string to_bytes(const Packet& packet) {
  return {reinterpret_cast<const char*>(&packet), sizeof packet};
}

template <class Packet>
Packet from_bytes(const std::string& bytes) {
  Packet packet{};
  std::memcpy(&packet, bytes.data(), std::min(bytes.size(), sizeof packet));
  return packet;
}

// Skips the packets of earlier rounds that were given up.
template <class Packet>
std::optional<Packet> receive(AgentTree& tree, Tag tag, int from, uint64_t round, Deadline deadline,
                              AgentTree::WaitMode mode) {
  while (const auto message = tree.wait_for(tag, from, deadline, mode)) {
    if (const auto packet = from_bytes<Packet>(message->bytes); packet.round == round) return packet;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ClockOffset> ClockSync::begin_round(Effort effort, Deadline deadline) {
  return join_round({0, Tag::clock_offer, to_bytes(Offer{++round_, effort})}, deadline);
}

bool ClockSync::is_thorough(const TreeMessage& offer) {
  return from_bytes<Offer>(offer.bytes).effort == Effort::thorough;
}

std::optional<ClockOffset> ClockSync::join_round(const TreeMessage& offer, Deadline deadline) {
  const auto round = from_bytes<Offer>(offer.bytes);
  const auto measured =
      tree_.is_root() ? ClockOffset{monotonic_now(), Time(0), Time(0)} : measure(round, deadline);
  if (measured) offset_ = measured;
  for (const int child : tree_.children()) serve(child, round, deadline);
  return measured;
}

std::optional<ClockOffset> ClockSync::measure(const Offer& offer, Deadline deadline) {
  const PingBudget budget = offer.effort == Effort::thorough ? thorough_budget : brief_budget;
  std::optional<Deadline> time_limit;
  Interval offsets{-never, never};
  Time parents_error = never;
  Time began{0};
  for (int pings = 0; pings < budget.most_pings && !(time_limit && time_limit->passed()); ++pings) {
    const Time sent = monotonic_now();
    tree_.send(tree_.parent(), Tag::ping, to_bytes(Ping{offer.round, false}));
    // The first ping may have to set up a connection.
    const auto pong =
        pings == 0 ? receive<Pong>(tree_, Tag::pong, tree_.parent(), offer.round, deadline,
                                   AgentTree::WaitMode::sleep)
                   : receive<Pong>(tree_, Tag::pong, tree_.parent(), offer.round,
                                   std::min(deadline, Deadline(ping_timeout)), AgentTree::WaitMode::spin);
    if (!pong) break;
    const Time answered = monotonic_now();
    const Interval possible{sent - pong->first_nodes_clock, answered - pong->first_nodes_clock};
    // If this ping contradicts the earlier ones, the clocks have drifted, and only this one counts.
    offsets = offsets.within(possible).length() > Time(0) ? offsets.within(possible) : possible;
    parents_error = pong->error;
    if (pings == 0) {
      began = answered;
      time_limit.emplace(budget.most_time);
    }
  }
  tree_.send(tree_.parent(), Tag::ping, to_bytes(Ping{offer.round, true}));
  if (parents_error == never) return std::nullopt;
  const Time half_time = (monotonic_now() - began) / 2;
  const Time half_width = (offsets.length() + 1ns) / 2;
  return ClockOffset{began + half_time, offsets.start + half_width,
                     half_width + parents_error + drift_allowance(half_time)};
}

void ClockSync::serve(int child, const Offer& offer, Deadline deadline) {
  tree_.send(child, Tag::clock_offer, to_bytes(offer));
  auto ping = receive<Ping>(tree_, Tag::ping, child, offer.round, deadline, AgentTree::WaitMode::sleep);
  while (ping && !ping->last) {
    const Time now = monotonic_now();
    Pong pong{offer.round, now, never};
    if (offset_) {
      pong.first_nodes_clock -= offset_->offset;
      pong.error = tree_.is_root() ? Time(0) : offset_->error + drift_allowance(now - offset_->at);
    }
    tree_.send(child, Tag::pong, to_bytes(pong));
    ping = receive<Ping>(tree_, Tag::ping, child, offer.round, std::min(deadline, Deadline(ping_timeout)),
                         AgentTree::WaitMode::spin);
  }
}

}  // namespace gpu_profile
