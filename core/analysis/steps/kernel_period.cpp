#include "core/analysis/steps/kernel_period.hpp"

#include <map>
#include <numeric>
#include <optional>

#include "core/base/statistics.hpp"
#include "core/base/text.hpp"

namespace gpu_profile {
namespace {

// Something repeats if it comes three times, which gives two periods to compare.
constexpr size_t least_repeats = 3;
// Two periods are the same within 5% of their kernels, since libraries pick kernels by the data.
constexpr Percent shortest_same_period{95}, longest_same_period{105};
// A marker has to reach over this much of the kernels. One that does not is of the start-up, or of another
// phase.
constexpr Percent least_reach_of_marker{40};
// Evaluation and checkpoints lengthen some periods, so only this many of them, with this many of the kernels,
// have to be regular.
constexpr double least_regular_periods = 0.7;
constexpr Percent least_kernels_in_regular_periods{60};
// Gradient norms and weight averages use an optimizer's kernels too, but for less of the time than this.
constexpr Percent least_time_of_optimizer{0.05};
// Without an optimizer, a period whose own kernels have less of the time and of the launches is that of
// logging.
constexpr Percent least_time_of_period{1}, least_launches_of_period{4};

// These bound the search: the rarest kernels are tried, each with so many calls in a step, on a sample of
// them.
constexpr size_t most_markers = 256, longest_stride = 128, most_samples = 1024;
// A stretch with more steps than the first number hands the second on, so that a short last stretch still
// shows the period.
constexpr size_t many_steps_in_stretch = 8, steps_handed_on = 4;

// The places of one kernel in the sequence of all computing ones.
struct Marker {
  std::vector<size_t> places;
  Time total{0};
  bool is_optimizer = false;
  size_t stride = 0;  // it comes this often in a period
  size_t period = 0;  // of this many kernels
};

bool is_same_period(size_t length, size_t period) {
  return reaches(length, shortest_same_period, period) && !exceeds(length, longest_same_period, period);
}

// Leaves the period at 0 if the kernel does not come regularly through most of the sequence.
void find_period(Marker& marker, size_t kernels) {
  const std::vector<size_t>& places = marker.places;
  if (places.size() < least_repeats ||
      !reaches(places.back() - places.front(), least_reach_of_marker, kernels))
    return;
  double best = 0;
  for (size_t stride = 1, last = std::min(places.size() / least_repeats, longest_stride); stride <= last;
       ++stride) {
    std::vector<size_t> lengths;
    const size_t from = (places.size() - std::min(places.size(), most_samples)) / 2;
    for (size_t at = from; at + stride < places.size() && lengths.size() < most_samples; ++at)
      lengths.push_back(places[at + stride] - places[at]);
    const size_t period = median(lengths);
    size_t regular = 0;
    for (const size_t length : lengths) regular += is_same_period(length, period) ? length : 0;
    const size_t all = std::accumulate(lengths.begin(), lengths.end(), size_t{0});
    const auto count =
        std::count_if(lengths.begin(), lengths.end(), [&](size_t n) { return is_same_period(n, period); });
    const double share = static_cast<double>(count) / static_cast<double>(lengths.size());
    if (!reaches(regular, least_kernels_in_regular_periods, all) || share < least_regular_periods ||
        share <= best)
      continue;
    // Where its calls come in a row, a stride that is a little too short passes too.
    if (marker.stride == 0) last = std::min(last, stride * 3 / 2);
    best = share;
    marker.stride = stride;
    marker.period = period;
  }
}

// Layers and micro-batches repeat within a step, and logging does after many. The step is the
// optimizer's period or, with none, the longest whose own kernels are a real part of the work.
const Marker* choose_marker(const std::vector<Marker>& markers, Time all) {
  const Marker* best = nullptr;
  std::tuple<Time, bool, size_t, size_t> best_merit{};
  for (const Marker& marker : markers) {
    if (marker.period == 0) continue;
    Time own{0};
    Time optimizing{0};
    size_t launches = 0;
    for (const Marker& other : markers) {
      if (!is_same_period(other.period, marker.period)) continue;
      own += other.total;
      optimizing += other.is_optimizer ? other.total : Time(0);
      launches += other.stride;
    }
    if (!reaches(optimizing, least_time_of_optimizer, all)) optimizing = Time(0);
    if (optimizing == Time(0) && !reaches(own, least_time_of_period, all) &&
        !reaches(launches, least_launches_of_period, marker.period))
      continue;
    const std::tuple merit(optimizing, optimizing > Time(0) && marker.is_optimizer, marker.period,
                           SIZE_MAX - marker.stride);
    if (merit <= best_merit) continue;
    best = &marker;
    best_merit = merit;
  }
  return best;
}

std::vector<size_t> one_place_in_each_period(const Marker& marker) {
  std::vector<size_t> marks;
  for (size_t at = 0; at < marker.places.size();) {
    const bool regular = at + marker.stride < marker.places.size() &&
                         is_same_period(marker.places[at + marker.stride] - marker.places[at], marker.period);
    if (regular || marks.empty() ||
        reaches(marker.places[at] - marks.back(), shortest_same_period, marker.period))
      marks.push_back(marker.places[at]);
    at += regular ? marker.stride : 1;
  }
  return marks;
}

// How far after a mark the next step begins: after the optimizer, or else after the host's longest pause.
size_t usual_offset(const std::vector<size_t>& marks, size_t period, size_t kernels, const auto& merit) {
  std::map<size_t, size_t> votes;
  for (const size_t mark : marks) {
    if (mark + period >= kernels) break;
    size_t best = 1;
    for (size_t offset = 2; offset <= period; ++offset) {
      if (merit(mark + offset) > merit(mark + best)) best = offset;
    }
    ++votes[best];
  }
  const auto most =
      std::max_element(votes.begin(), votes.end(), [](auto a, auto b) { return a.second < b.second; });
  return most == votes.end() ? 1 : most->first;
}

struct LaunchedKernel {
  Interval span;
  Time launched;
  Index name;
};

// The steps of one stretch of the kernels.
struct Repetition {
  size_t period = 0;
  bool has_optimizer = false;
  std::vector<size_t> starts{};  // places among the kernels; the last may be their end
  std::vector<Time> edges{};
};

Repetition find_repetition(const std::vector<LaunchedKernel>& kernels, const std::vector<std::string>& names,
                           bool follows_training) {
  std::vector<Marker> markers(names.size());
  std::vector<bool> is_optimizer(names.size());
  Time all{0};
  for (size_t place = 0; const auto& [span, launched, name] : kernels) {
    if (markers[name].places.empty()) {
      is_optimizer[name] = markers[name].is_optimizer =
          has_any(lower_case(names[name]), {"adam", "sgd", "optimizer", "multi_tensor_apply"});
    }
    markers[name].places.push_back(place++);
    markers[name].total += span.length();
    all += span.length();
  }
  std::erase_if(markers, [](const Marker& marker) { return marker.places.size() < least_repeats; });
  std::stable_sort(markers.begin(), markers.end(),
                   [](const Marker& a, const Marker& b) { return a.places.size() < b.places.size(); });
  markers.resize(std::min(markers.size(), most_markers));
  // Training that goes on from an earlier stretch may fill little of this one.
  for (Marker& marker : markers)
    find_period(marker, follows_training && marker.is_optimizer ? 0 : kernels.size());
  const Marker* marker = choose_marker(markers, all);
  if (marker == nullptr) return {};

  const std::vector<size_t> marks = one_place_in_each_period(*marker);
  const size_t offset = usual_offset(marks, marker->period, kernels.size(), [&](size_t first) {
    const auto optimizes = [&](size_t at) { return is_optimizer[kernels[at].name]; };
    return std::pair(marker->is_optimizer && optimizes(first - 1) && !optimizes(first),
                     kernels[first].launched - kernels[first - 1].launched);
  });
  std::vector<size_t> starts;
  if (marks[0] + offset >= marker->period) starts.push_back(marks[0] + offset - marker->period);
  for (const size_t mark : marks) {
    if (mark + offset <= kernels.size()) starts.push_back(mark + offset);
  }
  return {marker->period, marker->is_optimizer, std::move(starts)};
}

// A stretch with no training in it repeats by the layer, or by the batch. So only one period counts: the
// optimizer's, or else that of the most kernels.
std::vector<Time> join_edges(const std::vector<Repetition>& stretches) {
  std::pair<bool, size_t> best_merit{};
  size_t period = 0;
  for (const Repetition& one : stretches) {
    std::pair<bool, size_t> merit{one.has_optimizer, 0};
    for (const Repetition& other : stretches)
      merit.second += is_same_period(other.period, one.period) ? other.period * other.starts.size() : 0;
    if (merit > best_merit) std::tie(best_merit, period) = std::pair(merit, one.period);
  }
  std::vector<Time> edges;
  for (const Repetition& one : stretches) {
    // A stretch may put the edge elsewhere in the step than the last did.
    const Time earliest =
        edges.size() < 2 ? -never : edges.back() + (edges.back() - edges[edges.size() - 2]) / 2;
    for (const Time edge : one.edges) {
      if (is_same_period(one.period, period) && edge >= earliest && (edges.empty() || edge > edges.back()))
        edges.push_back(edge);
    }
  }
  return edges.size() >= least_repeats ? edges : std::vector<Time>();
}

}  // namespace

std::vector<Time> repeating_kernel_edges(const PieceReader& pieces, size_t long_stretch) {
  size_t next_look = long_stretch;
  std::vector<LaunchedKernel> kernels;
  std::optional<uint16_t> device;
  Time begin = never;
  std::vector<Repetition> stretches;
  pieces([&](const Timeline& piece) {
    if (std::any_of(piece.configs.begin(), piece.configs.end(),
                    [](const WorkConfig& config) { return config.merged > 1; }))
      return;
    for (const GpuWork& work : piece.work) {
      begin = std::min(begin, work.span.start);
      if (work.kind != WorkKind::compute || work.device != device.value_or(work.device)) continue;
      device = work.device;
      kernels.push_back({work.span, piece.launch_time(work), piece.configs[work.config].name});
    }
    const bool is_last = piece.share.end == never;
    if (kernels.size() < next_look && !is_last) return;
    Repetition found = find_repetition(kernels, piece.names,
                                       std::any_of(stretches.begin(), stretches.end(),
                                                   [](const Repetition& one) { return one.has_optimizer; }));
    // It may be too short for three of the optimizer's steps.
    next_look = kernels.size() + long_stretch;
    if (!found.has_optimizer && !is_last && kernels.size() < least_repeats * long_stretch) return;
    next_look = long_stretch;
    const std::vector<size_t>& starts = found.starts;
    for (const size_t first : starts) {
      const Time edge = first == 0 ? begin : kernels[first - 1].span.end;
      if (edge >= piece.window.start && edge <= piece.window.end) found.edges.push_back(edge);
    }
    const size_t done = starts.size() > many_steps_in_stretch ? starts[starts.size() - steps_handed_on]
                        : starts.size() > 1                   ? starts.back()
                                                              : kernels.size();
    if (done > 0) begin = kernels[done - 1].span.end;
    kernels.erase(kernels.begin(), kernels.begin() + static_cast<ptrdiff_t>(done));
    stretches.push_back(std::move(found));
  });
  return join_edges(stretches);
}

}  // namespace gpu_profile
