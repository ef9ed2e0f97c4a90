// Sends rows from each member of an exchange to each.
#pragma once

#include "core/model/wire.hpp"
#include "core/pipeline/exchange.hpp"

namespace gpu_profile {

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

}  // namespace gpu_profile
