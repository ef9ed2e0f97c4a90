#include <list>
#include <set>

#include "core/analysis/collectives/series_fit.hpp"
#include "core/model/communicators.hpp"

namespace gpu_profile {
namespace {

// A series is compared with the groups that were last added to, which keeps the work linear. The groups of a
// job alternate over the ranks with a stride of a few nodes at most.
constexpr size_t most_open_groups = 128;

struct SeriesGroup {
  struct Member {
    size_t sample;
    int64_t shift;  // against the first
  };
  std::vector<Member> members;
  std::set<std::pair<int, uint16_t>> gpus;
  SeriesSample model;  // the first, with each kernel cut to its shortest part so far
};

class SeriesGrouper {
 public:
  SeriesGrouper(const std::vector<SeriesSample>& samples, std::optional<Time> clock_error)
      : samples_(samples), clock_error_(clock_error) {}

  // Series that end together come first. One that is left alone then joins those that it overlaps.
  std::list<SeriesGroup> find(const std::vector<size_t>& scope) && {
    for (const size_t sample : scope) add(sample, SeriesFit::Kind::ends_together);
    std::map<size_t, std::list<SeriesGroup>::iterator> by_sample;
    for (auto group = groups_.begin(); group != groups_.end(); ++group) {
      for (const SeriesGroup::Member& member : group->members) by_sample[member.sample] = group;
    }
    std::vector<size_t> alone;
    for (const size_t sample : scope) {
      if (by_sample[sample]->members.size() > 1) continue;
      groups_.erase(by_sample.extract(sample).mapped());
      alone.push_back(sample);
    }
    for (const size_t sample : alone) {
      // The samples of neighbouring ranks are near each other.
      if (const auto near = by_sample.lower_bound(sample); near != by_sample.end())
        groups_.splice(groups_.begin(), groups_, near->second);
      add(sample, SeriesFit::Kind::overlaps);
    }
    return std::move(groups_);
  }

 private:
  void add(size_t index, SeriesFit::Kind least) {
    const SeriesSample& sample = samples_[index];
    const std::pair gpu(sample.rank, sample.device);
    SeriesFit best;
    auto chosen = groups_.end();
    auto group = groups_.begin();
    for (size_t tried = 0; group != groups_.end() && tried < most_open_groups; ++group, ++tried) {
      if (group->gpus.contains(gpu)) continue;
      const SeriesFit fit = fit_of_series(group->model, sample, clock_error_);
      if (fit.kind >= least && fit.is_better_than(best)) std::tie(best, chosen) = std::pair(fit, group);
    }
    if (chosen == groups_.end()) return groups_.push_front({{{index, 0}}, {gpu}, sample});
    chosen->members.push_back({index, best.shift});
    chosen->gpus.insert(gpu);
    shorten(chosen->model.by_time, sample.by_time, best.shift);
    shorten(chosen->model.by_order, sample.by_order, best.shift);
    groups_.splice(groups_.begin(), groups_, chosen);
  }

  // A rank that waits long overlaps the kernels of other groups too.
  static void shorten(SeriesSample::Run& model, const SeriesSample::Run& added, int64_t shift) {
    for (int64_t place = model.first + shift - added.first; Interval & span : model.spans) {
      if (place >= 0 && place < std::ssize(added.spans))
        span.start = std::max(span.start, span.end - added.spans[static_cast<size_t>(place)].length());
      ++place;
    }
  }

  const std::vector<SeriesSample>& samples_;
  std::optional<Time> clock_error_;
  std::list<SeriesGroup> groups_;  // the one that was last added to comes first
};

// Traces with no steps, no common clock and a similar number of kernels may be parts of one group whose
// order could not be found. To match each part by itself would hide what it waits for.
void drop_possible_parts(std::list<SeriesGroup>& groups) {
  std::map<int64_t, std::vector<SeriesGroup*>> by_count;
  for (SeriesGroup& group : groups) {
    if (group.model.order != 0) by_count[group.model.count].push_back(&group);
  }
  for (auto fewer = by_count.begin(); fewer != by_count.end() && std::next(fewer) != by_count.end();
       ++fewer) {
    const auto& [count, more] = *std::next(fewer);
    const SeriesGroup &one = *fewer->second[0], &other = *more[0];
    const bool share_clock = one.model.host != 0 && one.model.host == other.model.host;
    if (count > 2 * fewer->first || share_clock || one.gpus.contains(*other.gpus.begin()) ||
        other.gpus.contains(*one.gpus.begin()))
      continue;
    for (const std::vector<SeriesGroup*>& similar : {fewer->second, more}) {
      for (SeriesGroup* group : similar) group->members.clear();
    }
  }
}

void place_group(const SeriesGroup& group, const std::vector<SeriesSample>& samples,
                 std::vector<SeriesPlace>& places) {
  uint64_t communicator = 0;
  for (const auto& [rank, device] : group.gpus)
    communicator = hash_of({communicator, static_cast<uint64_t>(rank), device});
  // The first kernel that all of them have.
  int64_t origin = 0;
  for (const auto& [sample, shift] : group.members) origin = std::max(origin, -shift);
  const bool by_steps = std::ranges::all_of(group.members, [&](const SeriesGroup::Member& member) {
    return samples[member.sample].has_steps && origin + member.shift < samples[member.sample].count;
  });
  for (const auto& [sample, shift] : group.members)
    places[sample] = {hash_of({group.model.scope, group.members[0].sample}), communicator, origin + shift,
                      by_steps};
}

}  // namespace

std::vector<SeriesPlace> find_series_groups(const std::vector<SeriesSample>& samples,
                                            std::optional<Time> clock_error) {
  std::map<uint64_t, std::vector<size_t>> scopes;
  for (size_t index = 0; index < samples.size(); ++index) scopes[samples[index].scope].push_back(index);
  std::vector<SeriesPlace> places(samples.size());
  for (auto& [id, scope] : scopes) {
    std::ranges::stable_sort(scope, {}, [&](size_t index) { return samples[index].rank; });
    std::list<SeriesGroup> groups = SeriesGrouper(samples, clock_error).find(scope);
    if (!clock_error) drop_possible_parts(groups);
    for (const SeriesGroup& group : groups) {
      if (group.members.size() > 1) place_group(group, samples, places);
    }
  }
  return places;
}

}  // namespace gpu_profile
