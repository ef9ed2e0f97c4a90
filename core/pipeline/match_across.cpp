#include "core/pipeline/match_across.hpp"

#include "core/analysis/collectives/mpi_calls.hpp"
#include "core/pipeline/swap_rows.hpp"

namespace gpu_profile {
namespace {

// Sends each of the parts in `list` to its owner, where `match` makes matches of them, and gives those of
// this member's processes to `take`.
template <class Part>
void match_at_owners(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds,
                     std::vector<Part> Collectives::*list, const auto& match, const auto& take) {
  using Matches = decltype(match(std::vector<Part>()));
  const Index members = size_of(exchange);
  for (size_t round = 0; round < rounds; ++round) {
    std::vector<std::vector<Part>> by_owner(members);
    for (const Collectives* collectives : own) {
      for (const Part& part : collectives->*list) {
        if ((part.key >> 32) % rounds == round)
          by_owner[static_cast<uint32_t>(part.key) % members].push_back(part);
      }
    }
    std::vector<Part> owned;
    Index sender = 0;
    for (const std::vector<Part>& parts : swap_rows(exchange, std::move(by_owner))) {
      // While it is here, the number of its process also says whose that is.
      for (const Part& part : parts) owned.emplace_back(part).process = part.process * members + sender;
      ++sender;
    }
    std::vector<Matches> by_sender(members);
    for (const auto& one : match(std::move(owned)))
      by_sender[one.process % members].emplace_back(one).process /= members;
    for (const Matches& matches : swap_rows(exchange, std::move(by_sender))) {
      for (const auto& one : matches) take(one);
    }
  }
}

}  // namespace

void match_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds, Time clock_error) {
  match_at_owners(
      exchange, own, rounds, &Collectives::arrivals,
      [&](std::vector<RankArrival> arrivals) { return match_arrivals(std::move(arrivals), clock_error); },
      [&](const Match& match) { own[match.process]->apply(match); });
  for (Collectives* collectives : own) collectives->arrivals = std::vector<RankArrival>();
}

void match_messages_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds,
                           Time clock_error) {
  std::vector<std::vector<MessageMatch>> matches(own.size());
  match_at_owners(
      exchange, own, rounds, &Collectives::messages,
      [&](std::vector<MessageEnd> ends) { return match_messages(std::move(ends), clock_error); },
      [&](const MessageMatch& match) { matches[match.process].push_back(match); });
  for (size_t process = 0; process < own.size(); ++process)
    settle_messages(std::exchange(matches[process], {}), *own[process]);
}

}  // namespace gpu_profile
