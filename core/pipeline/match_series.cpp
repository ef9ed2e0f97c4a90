#include "core/pipeline/match_series.hpp"

#include "core/model/wire.hpp"

namespace gpu_profile {
namespace {

CommonStretches agree_on_stretches(Exchange& exchange, const std::vector<SeriesOwner>& own) {
  CommonStretches stretches;
  for (const SeriesOwner& owner : own) add_stretches(*owner.collectives, stretches);
  const auto combine = [](std::string left, std::string right) {
    auto sum = from_wire<CommonStretches>(std::move(left));
    for (const auto& [kind, stretch] : from_wire<CommonStretches>(std::move(right))) sum[kind].add(stretch);
    return to_wire(sum);
  };
  return from_wire<CommonStretches>(exchange.broadcast(exchange.reduce(to_wire(stretches), combine)));
}

// Takes each member's samples, and returns its places.
std::vector<std::string> places_for_members(std::vector<std::string> parcels,
                                            std::optional<Time> clock_error) {
  std::vector<SeriesSample> samples;
  std::vector<ptrdiff_t> ends{0};
  for (std::string& parcel : parcels) {
    std::ranges::move(from_wire<std::vector<SeriesSample>>(std::move(parcel)), std::back_inserter(samples));
    ends.push_back(std::ssize(samples));
  }
  const std::vector<SeriesPlace> places = find_series_groups(samples, clock_error);
  for (size_t member = 0; member < parcels.size(); ++member)
    parcels[member] = to_wire(std::vector(places.begin() + ends[member], places.begin() + ends[member + 1]));
  return parcels;
}

}  // namespace

void match_series(Exchange& exchange, const std::vector<SeriesOwner>& own, std::optional<Time> clock_error) {
  const CommonStretches stretches = agree_on_stretches(exchange, own);
  if (stretches.empty()) return;
  std::vector<SeriesSample> samples;
  for (const SeriesOwner& owner : own) {
    for (const KernelSeries& series : owner.collectives->series)
      samples.push_back(sample_of_series(series, owner, stretches.at(series.kind), clock_error.has_value()));
  }
  const auto places = from_wire<std::vector<SeriesPlace>>(
      exchange.scatter(places_for_members(exchange.gather(to_wire(samples)), clock_error)));
  auto place = places.begin();
  for (Index process = 0; process < size_of(own); ++process) {
    Collectives& collectives = *own[process].collectives;
    for (const KernelSeries& series : std::exchange(collectives.series, {}))
      place_series(series, *place++, process, clock_error.has_value(), collectives);
  }
}

}  // namespace gpu_profile
