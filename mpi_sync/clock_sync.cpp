#include "mpi_sync/clock_sync.hpp"

#include <cstring>

namespace gpu_profile {
namespace {

// How long either side waits for the other between two pings.
constexpr Time ping_patience = 1s;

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

// Passes over what is left of rounds that were given up.
template <class Packet>
std::optional<Packet> receive(Mesh& mesh, Tag tag, int from, uint64_t round, Deadline deadline,
                              Mesh::Pace pace) {
  while (const auto letter = mesh.wait_for(tag, from, deadline, pace)) {
    if (const auto packet = from_bytes<Packet>(letter->bytes); packet.round == round) return packet;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ClockOffset> ClockSync::begin_round(Effort effort, Deadline deadline) {
  return join_round({0, Tag::clock_offer, to_bytes(Offer{++round_, effort})}, deadline);
}

bool ClockSync::is_thorough(const Letter& offer) {
  return from_bytes<Offer>(offer.bytes).effort == Effort::thorough;
}

std::optional<ClockOffset> ClockSync::join_round(const Letter& offer, Deadline deadline) {
  const auto round = from_bytes<Offer>(offer.bytes);
  const auto measured =
      mesh_.is_root() ? ClockOffset{monotonic_now(), Time(0), Time(0)} : measure(round, deadline);
  if (measured) offset_ = measured;
  for (const int child : mesh_.children()) serve(child, round, deadline);
  return measured;
}

std::optional<ClockOffset> ClockSync::measure(const Offer& offer, Deadline deadline) {
  const bool thorough = offer.effort == Effort::thorough;
  const int most_pings = thorough ? 200 : 50;
  std::optional<Deadline> enough;
  Interval offsets{-never, never};
  Time parents_error = never;
  Time began{0};
  for (int pings = 0; pings < most_pings && !(enough && enough->passed()); ++pings) {
    const Time sent = monotonic_now();
    mesh_.post(mesh_.parent(), Tag::ping, to_bytes(Ping{offer.round, false}));
    // The first ping may have to set up a connection.
    const auto pong =
        pings == 0 ? receive<Pong>(mesh_, Tag::pong, mesh_.parent(), offer.round, deadline, Mesh::Pace::nap)
                   : receive<Pong>(mesh_, Tag::pong, mesh_.parent(), offer.round,
                                   std::min(deadline, Deadline(ping_patience)), Mesh::Pace::spin);
    if (!pong) break;
    const Time answered = monotonic_now();
    const Interval possible{sent - pong->first_nodes_clock, answered - pong->first_nodes_clock};
    // Where the clocks have drifted since the earlier pings, those no longer hold.
    offsets = offsets.within(possible).length() > Time(0) ? offsets.within(possible) : possible;
    parents_error = pong->error;
    if (pings == 0) {
      began = answered;
      enough.emplace(thorough ? 200ms : 20ms);
    }
  }
  mesh_.post(mesh_.parent(), Tag::ping, to_bytes(Ping{offer.round, true}));
  if (parents_error == never) return std::nullopt;
  const Time half_time = (monotonic_now() - began) / 2;
  const Time half_width = (offsets.length() + 1ns) / 2;
  return ClockOffset{began + half_time, offsets.start + half_width,
                     half_width + parents_error + drift_allowance(half_time)};
}

void ClockSync::serve(int child, const Offer& offer, Deadline deadline) {
  mesh_.post(child, Tag::clock_offer, to_bytes(offer));
  auto ping = receive<Ping>(mesh_, Tag::ping, child, offer.round, deadline, Mesh::Pace::nap);
  while (ping && !ping->last) {
    const Time now = monotonic_now();
    Pong pong{offer.round, now, never};
    if (offset_) {
      pong.first_nodes_clock -= offset_->offset;
      pong.error = mesh_.is_root() ? Time(0) : offset_->error + drift_allowance(now - offset_->at);
    }
    mesh_.post(child, Tag::pong, to_bytes(pong));
    ping = receive<Ping>(mesh_, Tag::ping, child, offer.round, std::min(deadline, Deadline(ping_patience)),
                         Mesh::Pace::spin);
  }
}

}  // namespace gpu_profile
