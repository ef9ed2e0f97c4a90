#include "core/export/otf2/visits.hpp"

#include "core/export/otf2/operations.hpp"

namespace gpu_profile::exporting::otf2 {
namespace {

// Each location is two files, so a forged recording must not make millions. The last shortens what does not
// nest.
constexpr int most_locations_of_track = 256;

// Removes the visits that do not fit among the others, and returns them. Both keep their order.
std::vector<Visit> take_misfits(std::vector<Visit>& visits, bool may_nest) {
  std::vector<bool> is_misfit(visits.size());
  std::vector<size_t> open;
  for (size_t index = 0; index < visits.size(); ++index) {
    const Visit& visit = visits[index];
    while (!open.empty() && visits[open.back()].span.end <= visit.span.start) open.pop_back();
    const auto crosses = [&] {
      return !open.empty() && (!may_nest || visits[open.back()].span.end < visit.span.end);
    };
    for (; visit.is_call && crosses() && !visits[open.back()].is_call; open.pop_back())
      is_misfit[open.back()] = true;
    is_misfit[index] = crosses();
    if (!is_misfit[index]) open.push_back(index);
  }
  std::vector<Visit> misfits;
  size_t kept = 0;
  for (size_t index = 0; index < visits.size(); ++index)
    (is_misfit[index] ? misfits.emplace_back() : visits[kept++]) = visits[index];
  visits.resize(kept);
  return misfits;
}

class VisitWriter {
 public:
  VisitWriter(const RankVisits& rank, const ExportedJob& job, Archive& archive, Definitions& definitions)
      : rank_(rank), job_(job), archive_(archive), definitions_(definitions) {
    if (!attributes_) throw std::bad_alloc();
  }

  void write(OTF2_EvtWriter* writer, std::vector<Visit>& visits) {
    writer_ = writer;
    std::vector<const Visit*> open;
    for (Visit& visit : visits) {
      for (; !open.empty() && open.back()->span.end <= visit.span.start; open.pop_back()) leave(*open.back());
      if (!open.empty()) visit.span.end = std::min(visit.span.end, open.back()->span.end);
      enter(visit);
      open.push_back(&visit);
    }
    for (; !open.empty(); open.pop_back()) leave(*open.back());
  }

 private:
  [[nodiscard]] std::span<const MeetingPart> parts_of(const Visit& visit) const {
    return std::span(rank_.parts).subspan(visit.first_part, visit.parts);
  }
  static bool is_blocking_collective(const MeetingPart& part) {
    return part.kind == MeetingPart::Kind::collective && part.begins && part.ends;
  }

  // One kernel may carry several collectives, which may not overlap. The first gets all its time.
  void enter(const Visit& visit) {
    const OTF2_TimeStamp time = definitions_.timestamp(visit.span.start);
    for (const VisitAttribute& one :
         std::span(rank_.attributes).subspan(visit.first_attribute, visit.attributes)) {
      archive_.check(
          one.type == OTF2_TYPE_STRING
              ? OTF2_AttributeList_AddStringRef(attributes_.get(), one.id, static_cast<uint32_t>(one.value))
              : OTF2_AttributeList_AddUint64(attributes_.get(), one.id, one.value));
    }
    archive_.check(OTF2_EvtWriter_Enter(writer_, attributes_.get(), time, visit.region));
    for (bool has_collective = false; const MeetingPart& part : parts_of(visit)) {
      if (part.begins && !(is_blocking_collective(part) && std::exchange(has_collective, true)))
        archive_.check(write_beginning(writer_, time, part));
    }
  }

  void leave(const Visit& visit) {
    const OTF2_TimeStamp time = definitions_.timestamp(visit.span.end);
    for (bool has_collective = false; const MeetingPart& part : parts_of(visit)) {
      if (is_blocking_collective(part) && std::exchange(has_collective, true))
        archive_.check(write_beginning(writer_, time, part));
      const ExportedCommunicator& communicator = job_.communicators[part.communicator];
      const auto size =
          std::max<uint64_t>(static_cast<uint32_t>(communicator.size), communicator.members.size());
      if (part.ends) archive_.check(write_ending(writer_, time, part, size));
    }
    archive_.check(OTF2_EvtWriter_Leave(writer_, nullptr, time, visit.region));
  }

  const RankVisits& rank_;
  const ExportedJob& job_;
  Archive& archive_;
  Definitions& definitions_;
  OTF2_EvtWriter* writer_ = nullptr;
  // Writing an event empties it.
  std::unique_ptr<OTF2_AttributeList, OTF2_ErrorCode (*)(OTF2_AttributeList*)> attributes_{
      OTF2_AttributeList_New(), OTF2_AttributeList_Delete};
};

}  // namespace

void write_visits(Location location, std::vector<Visit> visits, const RankVisits& rank,
                  const ExportedJob& job, Archive& archive, Definitions& definitions) {
  for (Visit& visit : visits) visit.span.end = std::max(visit.span.end, visit.span.start);
  // An event with no length does not overlap the next on its stream, so there it has to stay in front.
  const bool may_nest = !location.stream;
  std::ranges::stable_sort(visits, {}, [&](const Visit& visit) {
    return std::pair(visit.span.start, may_nest ? -visit.span.end : visit.span.end);
  });
  VisitWriter writer(rank, job, archive, definitions);
  const std::string name = location.name;
  for (int count = 1; count == 1 || !visits.empty(); ++count) {
    std::vector<Visit> misfits =
        count < most_locations_of_track ? take_misfits(visits, may_nest) : std::vector<Visit>();
    definitions.add_location(location, [&](OTF2_EvtWriter* events) { writer.write(events, visits); });
    visits = std::move(misfits);
    location.name = fmt::format("{} (overlapping {})", name, count);
    location.is_party = false;
  }
}

}  // namespace gpu_profile::exporting::otf2
