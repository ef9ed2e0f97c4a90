// The regions that one thread or stream enters, as the nested events that OTF2 asks for.
#pragma once

#include "core/export/otf2/definitions.hpp"

namespace gpu_profile::exporting::otf2 {

struct VisitAttribute {
  OTF2_AttributeRef id = 0;
  OTF2_Type type = OTF2_TYPE_UINT64;  // or OTF2_TYPE_STRING
  uint64_t value = 0;
};

struct Visit {
  Interval span;
  OTF2_RegionRef region = 0;
  bool is_call = false;  // it is a call or it communicates, so it stays where others cross it
  Index first_attribute = 0, first_part = 0;  // in RankVisits
  Index attributes = 0, parts = 0;            // how many
};

// What the visits of a rank point at.
struct RankVisits {
  std::vector<VisitAttribute> attributes;
  std::vector<MeetingPart> parts;
};

// Writes the location. Visits that cross others go to further locations beside it, so that each keeps its
// length. On a stream, so do those that lie within others.
void write_visits(Location location, std::vector<Visit> visits, const RankVisits& rank,
                  const ExportedJob& job, Archive& archive, Definitions& definitions);

}  // namespace gpu_profile::exporting::otf2
