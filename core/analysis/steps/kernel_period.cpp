#include "core/analysis/steps/kernel_period.hpp"

#include <map>
#include <numeric>

#include "core/model/communicators.hpp"

namespace gpu_profile {
namespace {

// Something repeats if it comes three times, which gives two periods to compare.
constexpr size_t least_repeats = 3;
// A marker has to reach over this much of the kernels. One that does not is of the start-up, or of another
// phase.
constexpr Percent least_reach_of_marker{40};
// Evaluation and checkpoints lengthen some periods, so only this many of them, with this many of the kernels,
// have to be regular.
constexpr double least_regular_periods = 0.7;
constexpr Percent least_kernels_in_regular_periods{60};
// A period with this much of all kinds of kernel that recur is a whole step, however long the evaluation is.
constexpr Percent variety_of_whole_step{70};
constexpr size_t least_kinds_of_whole_step = 8;
// A period whose own kernels have less of the time and of the launches is that of logging.
constexpr Percent least_time_of_period{1}, least_launches_of_period{4};
// A loop of whole steps is preferred to one around it, such as that of epochs or requests, if it turns this
// often in each turn of that, and more often than that turns in all.
constexpr size_t least_steps_in_epoch = 8;
// But a loop with this much work of its own is the step, as a time step is around its solver, unless the
// inner one trains. It is so also if the inner one turns a different number of times in each of this many
// turns.
constexpr Percent most_own_time_of_epoch{10};
constexpr size_t least_uneven_turns = 5;
// A layer calls a kernel of attention no more often than this.
constexpr size_t most_attentions_in_layer = 2;

// These bound the search: the rarest kernels are tried, each with so many calls in a step, on a sample of
// them.
constexpr size_t most_markers = 256, longest_stride = 128, most_samples = 1024;

// The places of one kernel in the sequence.
struct Marker {
  std::vector<size_t> places;
  Time total{0};
  size_t stride = 0;  // it comes this often in a period
  size_t period = 0;  // of this many kernels
  size_t sample = 0;  // the place at which one regular period begins

  [[nodiscard]] size_t turns() const { return places.size() / stride; }
};

// Sums of many random gaps are all about the same. Where a kernel really comes several times in a period,
// most of its gaps come again a period later, and so the period from each call is that from the next.
bool has_same_gaps(const std::vector<size_t>& periods) {
  size_t same = 0;
  for (size_t at = 1; at < periods.size(); ++at)
    same += std::max(periods[at], periods[at - 1]) - std::min(periods[at], periods[at - 1]) <= 1 ? 1 : 0;
  return 2 * same + 1 >= periods.size();
}

class PeriodFinder {
 public:
  explicit PeriodFinder(const Sequence& sequence)
      : sequence_(sequence), counter_(sequence), markers_(sequence.roles.size()) {
    for (size_t place = 0; const Occurrence& item : sequence.items) {
      markers_[item.name].places.push_back(place++);
      markers_[item.name].total += item.span.length();
    }
    std::erase_if(markers_, [](const Marker& marker) { return marker.places.size() < least_repeats; });
    kinds_ = markers_.size();
    std::stable_sort(markers_.begin(), markers_.end(),
                     [](const Marker& a, const Marker& b) { return a.places.size() < b.places.size(); });
    markers_.resize(std::min(markers_.size(), most_markers));
    for (Marker& marker : markers_) find_period(marker);
    const auto regular = std::stable_partition(markers_.begin(), markers_.end(),
                                               [](const Marker& marker) { return marker.period == 0; });
    irregular_.assign(std::make_move_iterator(markers_.begin()), std::make_move_iterator(regular));
    markers_.erase(markers_.begin(), regular);
  }

  std::optional<Loop> find() {
    const Marker* marker = choose_marker();
    if (marker == nullptr) return std::nullopt;
    if (auto outer = trains(*marker) ? std::nullopt : uneven_loop_around(*marker)) return outer;
    const std::vector<size_t> marks = one_place_in_each_period(*marker);
    const size_t offset = usual_offset(marks, marker->period);
    Loop loop;
    for (const size_t mark : marks) {
      if (mark + offset <= sequence_.items.size()) loop.cuts.push_back(mark + offset);
    }
    if (loop.cuts.size() < 2) return std::nullopt;
    if (any_in_turn(*marker, [](const Occurrence& item) { return item.is_in_graph; }))
      loop.evidence = StepEvidence::graphs;
    loop.is_outermost = is_whole_step(*marker);
    loop.looks_like_layers =
        !loop.is_outermost && marker->turns() <= most_layers && has_one_attention(*marker);
    return loop;
  }

 private:
  [[nodiscard]] bool any_in_turn(const Marker& marker, const auto& is_wanted) const {
    const auto first = sequence_.items.begin() + static_cast<ptrdiff_t>(marker.sample);
    return std::any_of(first, first + static_cast<ptrdiff_t>(marker.period), is_wanted);
  }

  // Whether a turn has both passes of the whole model.
  bool trains(const Marker& marker) {
    const size_t names = counter_.names_in(marker.sample, marker.sample + marker.period);
    return names >= least_kinds_of_whole_step && reaches(names, variety_of_whole_step, kinds_) &&
           any_in_turn(marker,
                       [&](const Occurrence& item) { return sequence_.roles[item.name].is_backward; });
  }

  // A layer neither takes data from the host nor gives it any.
  bool is_whole_step(const Marker& marker) {
    return trains(marker) ||
           any_in_turn(marker, [](const Occurrence& item) { return item.follows_copy || item.is_in_graph; });
  }

  [[nodiscard]] bool has_one_attention(const Marker& marker) const {
    std::map<Index, size_t> calls;
    for (size_t place = marker.sample; place < marker.sample + marker.period; ++place) {
      if (sequence_.role_at(place).is_attention) ++calls[sequence_.items[place].name];
    }
    return !calls.empty() && std::all_of(calls.begin(), calls.end(), [](const auto& name) {
      return name.second <= most_attentions_in_layer;
    });
  }

  // Leaves the period at 0 if the kernel does not come regularly.
  void find_period(Marker& marker) {
    const std::vector<size_t>& places = marker.places;
    const bool reaches_far =
        reaches(places.back() - places.front(), least_reach_of_marker, sequence_.items.size());
    const size_t from = (places.size() - std::min(places.size(), most_samples)) / 2;
    double best = 0;
    for (size_t stride = 1, last = std::min(places.size() / least_repeats, longest_stride); stride <= last;
         ++stride) {
      std::vector<size_t> lengths;
      for (size_t at = from; at + stride < places.size() && lengths.size() < most_samples; ++at)
        lengths.push_back(places[at + stride] - places[at]);
      Marker tried{.places = {}, .stride = stride, .period = median(lengths)};
      size_t regular = 0, count = 0;
      for (size_t at = 0; at < lengths.size(); ++at) {
        if (!is_same_period(lengths[at], tried.period)) continue;
        regular += lengths[at];
        ++count;
        if (lengths[at] == tried.period) tried.sample = places[from + at];
      }
      const size_t all = std::accumulate(lengths.begin(), lengths.end(), size_t{0});
      const double share = static_cast<double>(count) / static_cast<double>(lengths.size());
      if (share < least_regular_periods || share <= best || (stride > 1 && !has_same_gaps(lengths))) continue;
      if (!(reaches_far && reaches(regular, least_kernels_in_regular_periods, all)) && !trains(tried))
        continue;
      // Where its calls come in a row, a stride that is a little too short passes too.
      if (marker.stride == 0) last = std::min(last, stride * 3 / 2);
      best = share;
      std::tie(marker.stride, marker.period, marker.sample) = std::tie(stride, tried.period, tried.sample);
    }
  }

  // Of the kernels that have this period, and no shorter one.
  [[nodiscard]] Time own_time(const Marker& marker) const {
    Time own{0};
    for (const Marker& other : markers_)
      own += is_same_period(other.period, marker.period) ? other.total : Time(0);
    return own;
  }

  // Whether those are a real part of the work.
  [[nodiscard]] bool has_own_work(const Marker& marker, Time all) const {
    size_t launches = 0;
    for (const Marker& other : markers_)
      launches += is_same_period(other.period, marker.period) ? other.stride : 0;
    return reaches(own_time(marker), least_time_of_period, all) ||
           reaches(launches, least_launches_of_period, marker.period);
  }

  // Its own kernels each come once in a turn, and so equally often, with a turn of the inner loop between.
  [[nodiscard]] std::optional<Loop> uneven_loop_around(const Marker& inner) const {
    const Time all = sequence_.busy_time(0, sequence_.items.size());
    std::map<size_t, std::pair<Time, const Marker*>> by_count;
    for (const Marker& marker : irregular_) {
      const std::vector<size_t>& places = marker.places;
      const auto are_close = [&](size_t one, size_t next) { return next - one <= inner.period; };
      if (places.size() < least_uneven_turns ||
          std::adjacent_find(places.begin(), places.end(), are_close) != places.end() ||
          !reaches(places.back() - places.front(), least_kernels_in_regular_periods, sequence_.items.size()))
        continue;
      auto& [total, last] = by_count[places.size()];
      total += marker.total;
      if (last == nullptr || places[0] > last->places[0]) last = &marker;
    }
    for (const auto& [count, own] : by_count) {
      if (!reaches(own.first, most_own_time_of_epoch, all)) continue;
      Loop loop;
      for (const size_t place : own.second->places) loop.cuts.push_back(place + 1);
      loop.has_even_turns = false;
      return loop;
    }
    return std::nullopt;
  }

  // Layers and micro-batches repeat within a step, and logging does after many. The step is the longest
  // period with work of its own, unless that is an epoch. Training comes before the evaluation beside it.
  const Marker* choose_marker() {
    const Time all = sequence_.busy_time(0, sequence_.items.size());
    std::vector<const Marker*> longest_first;
    for (const Marker& marker : markers_) {
      if (has_own_work(marker, all)) longest_first.push_back(&marker);
    }
    std::stable_sort(longest_first.begin(), longest_first.end(), [](const Marker* a, const Marker* b) {
      return std::pair(a->period, b->stride) > std::pair(b->period, a->stride);
    });
    const Marker* best = longest_first.empty() ? nullptr : longest_first[0];
    for (const Marker* inner : longest_first) {
      const size_t in_each = inner->turns() / best->turns();
      if (reaches(own_time(*best), most_own_time_of_epoch, all) && !trains(*inner)) continue;
      if (in_each >= least_steps_in_epoch && in_each > best->turns() && is_whole_step(*inner)) return inner;
    }
    return best;
  }

  static std::vector<size_t> one_place_in_each_period(const Marker& marker) {
    std::vector<size_t> marks;
    for (size_t at = 0; at < marker.places.size();) {
      const bool regular =
          at + marker.stride < marker.places.size() &&
          is_same_period(marker.places[at + marker.stride] - marker.places[at], marker.period);
      const size_t since = marks.empty() ? SIZE_MAX : marker.places[at] - marks.back();
      if (regular || since > marker.period || is_same_period(since, marker.period))
        marks.push_back(marker.places[at]);
      at += regular ? marker.stride : 1;
    }
    return marks;
  }

  // How far after a mark the next step begins: usually after the host's longest pause.
  [[nodiscard]] size_t usual_offset(const std::vector<size_t>& marks, size_t period) const {
    const std::vector<Occurrence>& items = sequence_.items;
    const auto pause_before = [&](size_t place) { return items[place].launched - items[place - 1].launched; };
    std::map<size_t, size_t> votes;
    for (const size_t mark : marks) {
      if (mark + period >= items.size()) break;
      size_t best = 1;
      for (size_t offset = 2; offset <= period; ++offset) {
        if (pause_before(mark + offset) > pause_before(mark + best)) best = offset;
      }
      ++votes[best];
    }
    const auto most =
        std::max_element(votes.begin(), votes.end(), [](auto a, auto b) { return a.second < b.second; });
    return most == votes.end() ? 1 : most->first;
  }

  const Sequence& sequence_;
  NameCounter counter_;
  std::vector<Marker> markers_, irregular_;  // the rarest first
  size_t kinds_ = 0;                         // of kernel that recur
};

// The kernels of one launch of a graph become one item. Graphs are told apart by their kernels' names, in any
// order, since branches run side by side. `places` gets each item's place in `kernels`, and their end.
Sequence with_whole_graphs(const Sequence& kernels, std::vector<size_t>& places) {
  Sequence launches{{}, kernels.roles, kernels.start};
  std::map<uint64_t, Index> graphs;
  for (size_t place = 0; place < kernels.items.size();) {
    places.push_back(place);
    Occurrence& launch = launches.items.emplace_back(kernels.items[place++]);
    if (!launch.is_in_graph) continue;
    uint64_t names = hash_of({launch.name});
    for (; place < kernels.items.size() && kernels.items[place].launched == launch.launched; ++place) {
      names += hash_of({kernels.items[place].name});
      launch.span.end = std::max(launch.span.end, kernels.items[place].span.end);
    }
    launch.name = graphs.try_emplace(names, size_of(launches.roles)).first->second;
    if (launch.name == size_of(launches.roles)) launches.roles.emplace_back();
  }
  places.push_back(kernels.items.size());
  return launches;
}

}  // namespace

std::optional<Loop> repeating_loop(const Sequence& sequence) {
  if (std::none_of(sequence.items.begin(), sequence.items.end(), std::mem_fn(&Occurrence::is_in_graph)))
    return PeriodFinder(sequence).find();
  std::vector<size_t> places;
  const Sequence launches = with_whole_graphs(sequence, places);
  std::optional<Loop> loop = PeriodFinder(launches).find();
  if (loop) {
    for (size_t& cut : loop->cuts) cut = places[cut];
  }
  return loop;
}

}  // namespace gpu_profile
