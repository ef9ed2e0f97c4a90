#include "core/pipeline/match_across.hpp"

#include "core/model/wire.hpp"

namespace gpu_profile {
namespace {

// Returns what each member has for this one.
template <class Row>
std::vector<std::vector<Row>> swap_rows(Exchange& exchange, std::vector<std::vector<Row>> rows) {
  if (exchange.size() == 1) return rows;
  std::vector<std::string> parcels;
  for (const std::vector<Row>& some : rows) parcels.push_back(some.empty() ? "" : to_wire(some));
  rows.clear();
  for (std::string& parcel : exchange.all_to_all(std::move(parcels)))
    rows.push_back(parcel.empty() ? std::vector<Row>() : from_wire<std::vector<Row>>(std::move(parcel)));
  return rows;
}

}  // namespace

void match_across(Exchange& exchange, const std::vector<Collectives*>& own, size_t rounds, Time clock_error) {
  const Index members = size_of(exchange);
  for (size_t round = 0; round < rounds; ++round) {
    std::vector<std::vector<Arrival>> by_owner(members);
    for (const Collectives* collectives : own) {
      for (const Arrival& arrival : collectives->arrivals) {
        if ((arrival.key >> 32) % rounds == round)
          by_owner[static_cast<uint32_t>(arrival.key) % members].push_back(arrival);
      }
    }
    std::vector<Arrival> owned;
    Index sender = 0;
    for (const std::vector<Arrival>& arrivals : swap_rows(exchange, std::move(by_owner))) {
      // While it is here, the number of its process also says whose that is.
      for (const Arrival& arrival : arrivals)
        owned.emplace_back(arrival).process = arrival.process * members + sender;
      ++sender;
    }
    std::vector<std::vector<Match>> by_sender(members);
    for (const Match& match : match_arrivals(std::move(owned), clock_error))
      by_sender[match.process % members].emplace_back(match).process /= members;
    for (const std::vector<Match>& matches : swap_rows(exchange, std::move(by_sender))) {
      for (const Match& match : matches) own[match.process]->apply(match);
    }
  }
  for (Collectives* collectives : own) collectives->arrivals = {};
}

}  // namespace gpu_profile
