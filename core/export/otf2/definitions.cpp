#include "core/export/otf2/definitions.hpp"

#include "core/base/text.hpp"

namespace gpu_profile::exporting::otf2 {
namespace {

// A text has to fit into a chunk, also when each of its bytes is written as \xNN.
constexpr size_t longest_otf2_text = 60'000;

std::string otf2_text(std::string_view text) {
  return printable(abridged(std::string(text), longest_otf2_text));
}

// The collector knows a communicator by the world's ranks of its first, second and last member, and by its
// size.
bool is_mpi_world(const ExportedCommunicator& one) {
  const std::array<int, 4> identity{0, std::min(1, one.size - 1), one.size - 1, one.size};
  return one.is_mpi &&
         one.id == recording::checksum({reinterpret_cast<const char*>(&identity), sizeof identity});
}

}  // namespace

std::set<Party> communicating_parties(const ExportedJob& job) {
  std::set<Party> parties;
  for (const ExportedCommunicator& one : job.communicators)
    parties.insert(one.members.begin(), one.members.end());
  return parties;
}

Definitions::Definitions(const ExportedJob& job, Archive& archive)
    : job_(job), archive_(archive), origin_(job.origin()) {
  text("");
  for (const Rank rank : job.wanted) places_.try_emplace(rank, size_of(places_), 0);
}

OTF2_StringRef Definitions::text(std::string_view text) {
  return texts_[std::string(text)];
}

OTF2_RegionRef Definitions::region(std::string_view name, std::string_view full_name, std::string_view kind,
                                   OTF2_Paradigm paradigm, OTF2_RegionRole role) {
  return regions_[{text(name), text(full_name), text(kind), paradigm, role}];
}

OTF2_MetricRef Definitions::metric(const CounterEvent& counter) {
  return metrics_[{text(counter.name), text(counter.unit), !counter.counts.empty()}];
}

OTF2_TimeStamp Definitions::timestamp(Time time) {
  const auto stamp = static_cast<OTF2_TimeStamp>((std::max(time, origin_) - origin_).count());
  first_ = std::min(first_, stamp);
  last_ = std::max(last_, stamp);
  return stamp;
}

// The ids are those that Score-P gives: a process's first thread has the number of the process.
void Definitions::add_location(const Location& location, const std::function<void(OTF2_EvtWriter*)>& write,
                               const std::set<OTF2_MetricRef>& metrics) {
  auto& [place, count] = places_.at(location.rank);
  const bool is_first_thread = location.is_party && !location.stream;
  const OTF2_LocationRef id = uint64_t{is_first_thread ? 0 : ++count} << 32 | place;
  locations_.push_back(
      {id, text(location.name), location.type, archive_.write_location(id, write),
       location.device ? size_of(places_) + gpus_[{location.rank, *location.device}] : place});
  if (location.is_party) parties_[{location.rank, location.stream}] = id;
  for (const OTF2_MetricRef metric : metrics) recorders_.emplace(metric, id);
}

// Leaves every rank's host, although it may have no event in what is exported, and the streams that
// communicate.
void Definitions::settle_parties() {
  const auto add = [&](const Party& party) {
    if (parties_.contains(party)) return;
    Location empty{party.rank, {}, OTF2_LOCATION_TYPE_CPU_THREAD, "no events", true, party.stream};
    if (party.stream)
      std::tie(empty.device, empty.type) =
          std::pair(party.stream->device, OTF2_LOCATION_TYPE_ACCELERATOR_STREAM);
    add_location(empty, [](OTF2_EvtWriter* /*writer*/) {});
  };
  for (const Rank rank : job_.wanted) add({rank});
  const std::set<Party> communicating = communicating_parties(job_);
  std::ranges::for_each(communicating, add);
  std::erase_if(parties_, [&](const auto& party) {
    return party.first.stream && !communicating.contains(party.first);
  });
}

void Definitions::define_system() {
  uint32_t nodes = 0;
  const auto add_node = [&](std::string_view name, std::string_view kind, OTF2_SystemTreeNodeRef parent,
                            OTF2_SystemTreeDomain domain) {
    system_.emplace_back([=, id = nodes, name = text(name), kind = text(kind)](OTF2_GlobalDefWriter* writer) {
      const OTF2_ErrorCode error = OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, id, name, kind, parent);
      return error != OTF2_SUCCESS ? error
                                   : OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer, id, domain);
    });
    return nodes++;
  };
  std::vector<Later> groups;
  const auto add_group = [&](std::string_view name, OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                             OTF2_LocationGroupRef creator) {
    groups.emplace_back([=, id = size_of(groups), name = text(name)](OTF2_GlobalDefWriter* writer) {
      return OTF2_GlobalDefWriter_WriteLocationGroup(writer, id, name, type, node, creator);
    });
  };
  const uint32_t machine = add_node(job_.session.job.empty() ? "job" : "job " + job_.session.job, "machine",
                                    OTF2_UNDEFINED_SYSTEM_TREE_NODE, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
  std::map<std::string, uint32_t> hosts;
  for (const Rank rank : job_.wanted) {
    const auto [host, is_new] = hosts.try_emplace(job_.ranks.at(rank).process.host);
    if (is_new) host->second = add_node(host->first, "node", machine, OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    add_group(fmt::format("rank {}", number(rank)), OTF2_LOCATION_GROUP_TYPE_PROCESS, host->second,
              OTF2_UNDEFINED_LOCATION_GROUP);
  }
  gpus_.for_each([&](uint32_t /*number*/, const std::pair<Rank, uint16_t>& gpu) {
    add_group(fmt::format("rank {} GPU {}", number(gpu.first), gpu.second),
              OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, hosts.at(job_.ranks.at(gpu.first).process.host),
              places_.at(gpu.first).first);
  });
  system_.insert(system_.end(), groups.begin(), groups.end());
}

OTF2_GroupRef Definitions::define_group(std::string_view name, OTF2_GroupType type, OTF2_Paradigm paradigm,
                                        std::vector<uint64_t> members) {
  const OTF2_GroupRef id = size_of(groups_);
  groups_.emplace_back([=, name = text(name), members = std::move(members)](OTF2_GlobalDefWriter* writer) {
    return OTF2_GlobalDefWriter_WriteGroup(writer, id, name, type, paradigm, OTF2_GROUP_FLAG_NONE,
                                           size_of(members), members.data());
  });
  return id;
}

// A paradigm has one group of all its locations, and a communicator's group lists places in that. OTF2 has no
// paradigm for NCCL, so its streams are CUDA's.
void Definitions::define_communicators(bool of_mpi) {
  const OTF2_Paradigm paradigm = of_mpi ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_CUDA;
  std::map<Party, uint64_t> places;
  std::vector<uint64_t> locations;
  for (const auto& [party, location] : parties_) {
    if (party.stream.has_value() == of_mpi) continue;
    places[party] = locations.size();
    locations.push_back(location);
  }
  if (locations.empty()) return;
  define_group("", OTF2_GROUP_TYPE_COMM_LOCATIONS, paradigm, locations);
  const auto world = std::ranges::find_if(job_.communicators, [&](const ExportedCommunicator& one) {
    return is_mpi_world(one) && one.members.size() == locations.size();
  });
  const bool knows_world = world != job_.communicators.end();
  const auto define = [&](size_t id, const std::string& name, const std::vector<Party>& parties) {
    std::vector<uint64_t> members;
    for (const Party& party : parties) members.push_back(places.at(party));
    communicators_[static_cast<OTF2_CommRef>(id)] = {
        text(name), define_group("", OTF2_GROUP_TYPE_COMM_GROUP, paradigm, std::move(members))};
  };
  for (size_t id = 0; id < job_.communicators.size(); ++id) {
    const ExportedCommunicator& one = job_.communicators[id];
    if (one.is_mpi != of_mpi) continue;
    const std::string library = of_mpi ? "MPI" : "NCCL";
    define(id,
           knows_world && &one == &*world ? "MPI_COMM_WORLD"
           : one.id != 0                  ? fmt::format("{} {:x}", library, one.id)
                                          : fmt::format("{} group {}", of_mpi ? "MPI" : "GPU", id),
           one.members);
  }
  if (!of_mpi || knows_world) return;
  // Readers take the processes from it, also those of a job with no MPI.
  std::vector<Party> all;
  for (const auto& [party, place] : places) all.push_back(party);
  define(job_.communicators.size(), "MPI_COMM_WORLD", all);
}

void Definitions::write_gathered(OTF2_GlobalDefWriter* writer) const {
  constexpr OTF2_StringRef no_text = 0;
  const auto check = [&](OTF2_ErrorCode result) { archive_.check(result); };
  attributes_.for_each([&](uint32_t id, const auto& attribute) {
    check(OTF2_GlobalDefWriter_WriteAttribute(writer, id, attribute.first, no_text, attribute.second));
  });
  for (const Later& write : system_) check(write(writer));
  for (const auto& [id, name, type, events, group] : locations_)
    check(OTF2_GlobalDefWriter_WriteLocation(writer, id, name, type, events, group));
  regions_.for_each([&](uint32_t id, const auto& region) {
    const auto& [name, full_name, kind, paradigm, role] = region;
    check(OTF2_GlobalDefWriter_WriteRegion(writer, id, name, full_name, kind, role, paradigm,
                                           OTF2_REGION_FLAG_NONE, no_text, 0, 0));
  });
  for (const Later& write : groups_) check(write(writer));
  for (const auto& [id, one] : communicators_)
    check(OTF2_GlobalDefWriter_WriteComm(writer, id, one.first, one.second, OTF2_UNDEFINED_COMM,
                                         OTF2_COMM_FLAG_NONE));
  metrics_.for_each([&](uint32_t id, const auto& metric) {
    const auto& [name, unit, counts] = metric;
    check(OTF2_GlobalDefWriter_WriteMetricMember(
        writer, id, name, no_text, OTF2_METRIC_TYPE_OTHER,
        counts ? OTF2_METRIC_ABSOLUTE_NEXT : OTF2_METRIC_ABSOLUTE_POINT,
        counts ? OTF2_TYPE_UINT64 : OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0, unit));
    check(OTF2_GlobalDefWriter_WriteMetricClass(writer, id, 1, &id, OTF2_METRIC_ASYNCHRONOUS,
                                                OTF2_RECORDER_KIND_GPU));
  });
  for (const auto& [metric, location] : recorders_)
    check(OTF2_GlobalDefWriter_WriteMetricClassRecorder(writer, metric, location));
}

void Definitions::write_marks(OTF2_MarkerWriter* writer) const {
  Numbered<std::pair<std::string, OTF2_MarkerSeverity>> kinds;
  const auto kind_of = [&](const JobMark& mark) {
    return kinds[{std::string(mark.category()), mark.kind == JobMark::Kind::alert     ? OTF2_SEVERITY_HIGH
                                                : mark.kind == JobMark::Kind::finding ? OTF2_SEVERITY_MEDIUM
                                                                                      : OTF2_SEVERITY_NONE}];
  };
  std::ranges::for_each(job_.marks, kind_of);
  kinds.for_each([&](uint32_t id, const auto& kind) {
    archive_.check(
        OTF2_MarkerWriter_WriteDefMarker(writer, id, "gpu-profile", kind.first.c_str(), kind.second));
  });
  const Interval events{origin_ + Time(first_), origin_ + Time(last_)};
  for (const JobMark& mark : job_.marks) {
    const Interval span = mark.span.within(events);
    if (span.end < span.start) continue;
    archive_.check(OTF2_MarkerWriter_WriteMarker(
        writer, static_cast<OTF2_TimeStamp>((span.start - origin_).count()),
        static_cast<OTF2_TimeStamp>(span.length().count()), kind_of(mark), OTF2_MARKER_SCOPE_GLOBAL, 0,
        otf2_text(mark.text.empty() ? mark.name : mark.name + ": " + mark.text).c_str()));
  }
}

void Definitions::finish() {
  settle_parties();
  define_system();
  define_communicators(true);
  define_communicators(false);
  const OTF2_StringRef mpi = text("MPI"), cuda = text("CUDA");
  first_ = std::min(first_, last_);

  OTF2_GlobalDefWriter* const writer = archive_.definitions();
  archive_.check(OTF2_GlobalDefWriter_WriteClockProperties(
      writer, Time(1s).count(), first_, last_ - first_,
      static_cast<uint64_t>((job_.session.launched_wall + origin_).count()) + first_));
  texts_.for_each([&](uint32_t id, const std::string& text) {
    archive_.check(OTF2_GlobalDefWriter_WriteString(writer, id, otf2_text(text).c_str()));
  });
  archive_.check(
      OTF2_GlobalDefWriter_WriteParadigm(writer, OTF2_PARADIGM_MPI, mpi, OTF2_PARADIGM_CLASS_PROCESS));
  archive_.check(
      OTF2_GlobalDefWriter_WriteParadigm(writer, OTF2_PARADIGM_CUDA, cuda, OTF2_PARADIGM_CLASS_ACCELERATOR));
  write_gathered(writer);
  archive_.write_markers([&](OTF2_MarkerWriter* markers) { write_marks(markers); });
  archive_.finish();
}

}  // namespace gpu_profile::exporting::otf2
