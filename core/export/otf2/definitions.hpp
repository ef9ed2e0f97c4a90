// The global definitions of an archive. They are gathered while the ranks are written, and written at the
// end.
#pragma once

#include "core/export/otf2/archive.hpp"
#include "core/export/sink.hpp"

namespace gpu_profile::exporting::otf2 {

// Numbers things from 0, in the order in which they first come.
template <class Key>
class Numbered {
 public:
  uint32_t operator[](const Key& key) {
    const auto [known, is_new] = numbers_.try_emplace(key, size_of(keys_));
    if (is_new) keys_.push_back(&known->first);
    return known->second;
  }
  void for_each(const auto& visit) const {
    for (uint32_t number = 0; const Key* key : keys_) visit(number++, *key);
  }

 private:
  std::map<Key, uint32_t> numbers_;
  std::vector<const Key*> keys_;
};

struct Location {
  Rank rank{};
  std::optional<uint16_t> device;  // nothing for a thread
  OTF2_LocationType type = OTF2_LOCATION_TYPE_CPU_THREAD;
  std::string name;
  bool is_party = false;  // it is its rank's first thread, or the stream below
  std::optional<Stream> stream{};
};

// Those that are members of some communicator.
std::set<Party> communicating_parties(const ExportedJob& job);

class Definitions {
 public:
  Definitions(const ExportedJob& job, Archive& archive);

  OTF2_StringRef text(std::string_view text);
  // `kind` is its description.
  OTF2_RegionRef region(std::string_view name, std::string_view full_name, std::string_view kind,
                        OTF2_Paradigm paradigm, OTF2_RegionRole role);
  OTF2_AttributeRef attribute(std::string_view name, OTF2_Type type) {
    return attributes_[{text(name), type}];
  }
  OTF2_MetricRef metric(const CounterEvent& counter);

  // Each event's time has to go through this.
  OTF2_TimeStamp timestamp(Time time);

  // Writes a location whose events have those metrics.
  void add_location(const Location& location, const std::function<void(OTF2_EvtWriter*)>& write,
                    const std::set<OTF2_MetricRef>& metrics = {});

  void finish();

 private:
  struct WrittenLocation {
    OTF2_LocationRef id;
    OTF2_StringRef name;
    OTF2_LocationType type;
    uint64_t events;
    OTF2_LocationGroupRef group;
  };
  // Writes some definitions once all texts have been, which is the order that readers need.
  using Later = std::function<OTF2_ErrorCode(OTF2_GlobalDefWriter*)>;

  void settle_parties();
  void define_system();
  void define_communicators(bool of_mpi);
  OTF2_GroupRef define_group(std::string_view name, OTF2_GroupType type, OTF2_Paradigm paradigm,
                             std::vector<uint64_t> members);
  void write_gathered(OTF2_GlobalDefWriter* writer) const;
  void write_marks(OTF2_MarkerWriter* writer) const;

  const ExportedJob& job_;
  Archive& archive_;
  Time origin_;
  OTF2_TimeStamp first_ = UINT64_MAX, last_ = 0;
  std::map<Rank, std::pair<uint32_t, uint32_t>>
      places_;  // among the exported ranks; and its locations so far
  Numbered<std::string> texts_;
  Numbered<std::tuple<OTF2_StringRef, OTF2_StringRef, OTF2_StringRef, OTF2_Paradigm, OTF2_RegionRole>>
      regions_;
  Numbered<std::pair<OTF2_StringRef, OTF2_Type>> attributes_;
  Numbered<std::tuple<OTF2_StringRef, OTF2_StringRef, bool>> metrics_;  // name, unit, and whether it counts
  Numbered<std::pair<Rank, uint16_t>> gpus_;
  std::vector<WrittenLocation> locations_;
  std::set<std::pair<OTF2_MetricRef, OTF2_LocationRef>> recorders_;
  std::map<Party, OTF2_LocationRef> parties_;
  std::vector<Later> system_, groups_;
  std::map<OTF2_CommRef, std::pair<OTF2_StringRef, OTF2_GroupRef>> communicators_;
};

}  // namespace gpu_profile::exporting::otf2
