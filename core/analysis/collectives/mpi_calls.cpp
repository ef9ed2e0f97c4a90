#include "core/analysis/collectives/mpi_calls.hpp"

#include "core/base/text.hpp"

namespace gpu_profile {

void add_mpi_calls(const Timeline& timeline, Index process, bool measured_clocks, Collectives& found) {
  std::map<uint64_t, uint64_t> counts;  // by the hash of a name and a communicator
  std::vector<std::pair<size_t, uint64_t>> inferred;
  for (const Slice& range : timeline.ranges) {
    if (range.category != Category::mpi_call || range.span.end <= timeline.window.start) continue;
    const std::string& name = timeline.names[range.name];
    const auto name_index = static_cast<Index>(std::ranges::find(found.names, name) - found.names.begin());
    if (name_index == found.names.size()) found.names.push_back(name);
    const bool is_exchange = has_any(name, {"Sendrecv", "Waitall"});
    const bool point_to_point = is_exchange || has_any(name, {"Send", "Ssend", "Recv", "Wait", "Probe"});
    const uint64_t communicator = timeline.argument(range, "communicator");
    // Nothing says whom such a call is with, so it counts as waiting, unless all ranks make it alike.
    found.all.push_back({.span = range.span,
                         .last_arrival = point_to_point ? range.span.end : range.span.start,
                         .name = name_index,
                         .matched = point_to_point,
                         .communicator = communicator,
                         .range = static_cast<Index>(&range - timeline.ranges.data())});
    if (point_to_point && !is_exchange) continue;
    const uint64_t hash = recording::checksum(name + std::to_string(communicator));
    inferred.emplace_back(found.arrivals.size(), hash);
    found.arrivals.push_back({hash_of({hash, counts[hash]++}), range.span, process, size_of(found.all) - 1, 0,
                              is_exchange || !measured_clocks ? Pairing::by_duration : Pairing::by_order,
                              range.ended});
  }
  // With no clocks to check an order by, it is trusted only among ranks that have equally many.
  for (const auto& [arrival, hash] : inferred) {
    if (!measured_clocks) found.arrivals[arrival].key = hash_of({found.arrivals[arrival].key, counts[hash]});
  }
}

}  // namespace gpu_profile
