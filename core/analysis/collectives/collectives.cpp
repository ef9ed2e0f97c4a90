#include "core/analysis/collectives/collectives.hpp"

#include <bit>
#include <span>

#include "core/analysis/collectives/mpi_calls.hpp"
#include "core/base/text.hpp"
#include "core/vendor/kernel_names.hpp"

namespace gpu_profile {
namespace {

// A recording that has grown has more clock anchors, which move the times of its events by less than this.
constexpr Time shift_between_readings = 1us;

uint64_t bus_bytes_of(std::string_view call, uint64_t bytes, int size) {
  const auto others = static_cast<uint64_t>(std::max(size - 1, 0));
  if (call == "ncclAllReduce") return 2 * bytes * others / (others + 1);
  return has_any(call, {"Gather", "Scatter", "Allto", "AllTo"}) ? bytes * others : bytes;
}

// The starts of PyTorch's ProfilerStep#N, with their N.
std::map<Time, int64_t> numbered_steps_of(const Timeline& timeline) {
  constexpr std::string_view prefix = "ProfilerStep#";
  std::map<Time, int64_t> steps;
  timeline.for_each_list([&](SliceList list, const std::vector<Slice>& slices) {
    for (auto slice = slices.begin(); list != SliceList::calls && slice != slices.end(); ++slice) {
      const std::string_view name = timeline.names[slice->name];
      if (!name.starts_with(prefix)) continue;
      if (const auto step = parse_number<int32_t>(name.substr(prefix.size())))
        steps[slice->span.start] = *step;
    }
  });
  return steps;
}

class Finder {
 public:
  Finder(const Timeline& timeline, const CommunicatorRanks& communicator_ranks, Index process,
         bool measured_clocks)
      : timeline_(timeline),
        communicator_ranks_(communicator_ranks),
        process_(process),
        measured_clocks_(measured_clocks) {
    if (!measured_clocks) steps_ = numbered_steps_of(timeline);
  }

  void add_kernel(Index index) {
    const GpuWork& work = timeline_.work[index];
    found_.all.push_back(
        {.span = work.span, .last_arrival = work.span.start, .work = index, .device = work.device});
    const NcclLaunch* launch = timeline_.nccl_launch_of(work);
    const bool has_calls = launch != nullptr;
    if (has_calls && add_calls(*launch, work.finished && work.span.end <= timeline_.window.end)) return;
    const auto [known, is_new] = kernels_.try_emplace(work.config);
    if (is_new) {
      const std::string& name = timeline_.name_of(work);
      known->second = communication_of(name).value_or(CommunicationKernel{name});
    }
    const CommunicationKernel& kernel = known->second;
    if (!has_calls) found_.all.back().name = name_index(kernel.operation);
    found_.all.back().point_to_point |= kernel.operation == "SendRecv" || kernel.reach == KernelReach::peer;
    if (kernel.reach != KernelReach::peer) add_to_series(work, kernel);
  }

  Collectives finish() && {
    // A sample of each goes to the root. A program has a few for each kind of group.
    constexpr size_t most_series_of_gpu = 16;
    for (auto& [key, series] : series_) found_.series.push_back(std::move(series));
    std::ranges::stable_sort(found_.series, std::greater<>(),
                             [](const KernelSeries& one) { return one.kernels.size(); });
    std::map<uint16_t, size_t> counts;
    std::erase_if(found_.series,
                  [&](const KernelSeries& one) { return ++counts[one.device] > most_series_of_gpu; });
    return std::move(found_);
  }

 private:
  Index name_index(const std::string& name) {
    const auto known = std::find(found_.names.begin(), found_.names.end(), name);
    if (known != found_.names.end()) return static_cast<Index>(known - found_.names.begin());
    found_.names.push_back(name);
    return size_of(found_.names) - 1;
  }

  void add_arrival(uint64_t key, Pairing pairing, int expected, bool finished) {
    found_.arrivals.push_back({key, found_.all.back().span, process_, size_of(found_.all) - 1, expected,
                               measured_clocks_ ? pairing : Pairing::by_duration, finished});
  }

  void add_to_series(const GpuWork& work, const CommunicationKernel& kernel) {
    // PyTorch gives each communicator a stream, but a graph runs on any streams it likes.
    const bool has_own_stream = kernel.is_nccl && work.launch != no_index &&
                                !has_any(timeline_.names[timeline_.calls[work.launch].name], {"GraphLaunch"});
    const uint64_t kind = hash_of({recording::checksum(kernel.operation), found_.all.back().communicator});
    const KernelSeries empty{kind, work.device, kernel.reach == KernelReach::node, !steps_.empty()};
    KernelSeries& series =
        series_.try_emplace({kind, work.device, has_own_stream ? work.stream : 0}, empty).first->second;
    const auto next_step = steps_.upper_bound(timeline_.launch_time(work));
    const int64_t step = steps_.empty()                ? 0
                         : next_step == steps_.begin() ? next_step->second - 1
                                                       : std::prev(next_step)->second;
    series.kernels.push_back({size_of(found_.all) - 1, work.finished, step});
  }

  // Returns false if none of the calls can be told from those of other communicators.
  bool add_calls(const NcclLaunch& launch, bool finished) {
    Collective& collective = found_.all.back();
    std::vector<std::string> names;
    std::array<uint64_t, 2> sent_and_received{};
    bool identified = false;
    for (const NcclCall& call :
         std::span(timeline_.nccl_calls).subspan(launch.first, launch.end - launch.first)) {
      const std::string& name = timeline_.names[call.name];
      const std::string plain = name.substr(name.starts_with("nccl") ? 4 : 0);
      if (std::find(names.begin(), names.end(), plain) == names.end()) names.push_back(plain);
      const auto known = communicator_ranks_.find(call.communicator);
      static const CommunicatorRank unknown;
      const CommunicatorRank& membership = known == communicator_ranks_.end() ? unknown : known->second;
      collective.size = std::max(collective.size, membership.size);
      if (collective.communicator == 0) collective.communicator = call.communicator;
      collective.point_to_point |= call.peer >= 0;
      collective.bytes += call.bytes;
      sent_and_received[name == "ncclRecv" ? 1 : 0] += bus_bytes_of(name, call.bytes, membership.size);
      const auto channel =
          channel_of(call.communicator, call.peer, name == "ncclRecv", communicator_ranks_, call.device);
      if (!channel || call.sequence == recording::unnumbered) continue;
      identified = true;
      add_arrival(hash_of({*channel, call.sequence, launch.part}), Pairing::by_number,
                  call.peer >= 0 ? std::min(membership.recorded, 2) : membership.recorded, finished);
    }
    std::sort(names.begin(), names.end(), std::greater<>());
    collective.name = name_index(join(names, "+"));
    collective.is_first_part = launch.part == 0;
    collective.matched = launch.part > 0 || collective.size == 1;
    // Links carry both directions at once.
    collective.bus_bytes = std::max(sent_and_received[0], sent_and_received[1]);
    return identified;
  }

  const Timeline& timeline_;
  const CommunicatorRanks& communicator_ranks_;
  Index process_;
  bool measured_clocks_;
  std::map<Index, CommunicationKernel> kernels_;  // by configuration
  std::map<Time, int64_t> steps_;
  std::map<std::tuple<uint64_t, uint16_t, uint32_t>, KernelSeries> series_;  // by kind, GPU and stream
  Collectives found_;
};

}  // namespace

void Collectives::apply(const Match& match) {
  Collective& collective = all[match.collective];
  const Time last = std::clamp(match.last_arrival, collective.span.start, collective.span.end);
  // A call of MPI has one match, which replaces the guess; a group waits for the last of its calls.
  collective.last_arrival = collective.work == no_index ? last : std::max(collective.last_arrival, last);
  collective.lateness = std::max(collective.lateness, match.lateness);
  collective.matched = true;
  attendances.push_back(
      {match.key, match.last_of_all, match.collective, match.last_of_all == match.last_arrival});
}

void Collectives::find_work_again(const Timeline& timeline) {
  auto work = timeline.work.begin();
  std::vector<Collective> found;
  found.reserve(all.size());
  std::vector<Index> places(all.size(), no_index);
  for (size_t index = 0; Collective collective : all) {
    Index& place = places[index++];
    if (collective.work != no_index) {
      work = std::find_if(work, timeline.work.end(), [&](const GpuWork& one) {
        return one.kind == WorkKind::communication &&
               one.span.start >= collective.span.start - shift_between_readings;
      });
      if (work == timeline.work.end()) continue;
      collective.work = static_cast<Index>(work++ - timeline.work.begin());
    }
    place = size_of(found);
    found.push_back(collective);
  }
  all = std::move(found);
  for (Attendance& one : attendances) one.collective = places[one.collective];
  std::erase_if(attendances, [](const Attendance& one) { return one.collective == no_index; });
}

Collectives find_collectives(const Timeline& timeline, const CommunicatorRanks& communicator_ranks,
                             Index process, bool measured_clocks) {
  Finder finder(timeline, communicator_ranks, process, measured_clocks);
  for (Index index = 0; index < size_of(timeline.work); ++index) {
    if (timeline.work[index].kind == WorkKind::communication) finder.add_kernel(index);
  }
  Collectives found = std::move(finder).finish();
  add_mpi_calls(timeline, process, measured_clocks, found);
  // Those of all a node's ranks are held at once.
  found.all.shrink_to_fit();
  found.arrivals.shrink_to_fit();
  return found;
}

}  // namespace gpu_profile
