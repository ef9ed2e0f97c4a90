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

// "AllReduce" for "ncclDevKernel_AllReduce_Sum_f32_RING_LL".
std::string collective_in_kernel_name(const std::string& demangled) {
  const std::string name = shorten_kernel_name(demangled);
  const std::vector<std::string> words = split(name, '_');
  return name.starts_with("nccl") && words.size() > 1 ? words[1] : name.substr(0, name.find('<'));
}

class Finder {
 public:
  Finder(const Timeline& timeline, const CommunicatorRanks& communicator_ranks, Index process,
         bool measured_clocks)
      : timeline_(timeline),
        communicator_ranks_(communicator_ranks),
        process_(process),
        measured_clocks_(measured_clocks) {}

  void add_kernel(Index index) {
    const GpuWork& work = timeline_.work[index];
    found_.all.push_back(
        {.span = work.span, .last_arrival = work.span.start, .work = index, .device = work.device});
    const NcclLaunch* launch = timeline_.nccl_launch_of(work);
    const bool has_calls = launch != nullptr;
    if (has_calls && add_calls(*launch, work.finished && work.span.end <= timeline_.window.end)) return;
    const auto [known, is_new] = kernel_collectives_.try_emplace(work.config);
    if (is_new) known->second = collective_in_kernel_name(timeline_.name_of(work));
    if (!has_calls) found_.all.back().name = name_index(known->second);
    found_.all.back().point_to_point = known->second == "SendRecv";
    add_inferred(known->second, Pairing::by_order, work.finished);
  }

  Collectives finish() && {
    // With no clocks to check an order by, it is trusted only among ranks that have equally many.
    for (const auto& [arrival, name] : inferred_) {
      if (!measured_clocks_)
        found_.arrivals[arrival].key = hash_of({found_.arrivals[arrival].key, counts_[name]});
    }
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

  // Where no call says which it is, as in a graph's replay, the Nth of a name is that on all ranks.
  void add_inferred(const std::string& name, Pairing pairing, bool finished) {
    const uint64_t hash = recording::checksum(name);
    inferred_.emplace_back(found_.arrivals.size(), hash);
    add_arrival(hash_of({hash, counts_[hash]++}), pairing, 0, finished);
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
      const CommunicatorRank membership =
          known == communicator_ranks_.end() ? CommunicatorRank() : known->second;
      collective.size = std::max(collective.size, membership.size);
      if (collective.communicator == 0) collective.communicator = call.communicator;
      collective.point_to_point |= call.peer >= 0;
      collective.bytes += call.bytes;
      sent_and_received[name == "ncclRecv" ? 1 : 0] += bus_bytes_of(name, call.bytes, membership.size);
      const auto channel = channel_of(call.communicator, call.peer, name == "ncclRecv", communicator_ranks_);
      if (!channel) continue;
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
  std::map<Index, std::string> kernel_collectives_;  // by configuration
  std::map<uint64_t, uint64_t> counts_;              // by the hash of a name
  std::vector<std::pair<size_t, uint64_t>> inferred_;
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
  return found;
}

}  // namespace gpu_profile
