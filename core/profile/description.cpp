#include "core/profile/description.hpp"

#include <stdexcept>

namespace gpu_profile {

Description describe_recording(const std::string& path) {
  Description description;
  description.path = path;
  recording::Reader reader(path);
  bool has_chunk = false;
  while (reader.next()) {
    const recording::ChunkHeader& header = reader.header();
    if (!std::exchange(has_chunk, true)) description.first = header.anchor;
    description.last = header.anchor;
    description.ticks.add(header.anchor);
    description.whole_until = std::max(description.whole_until, header.whole_until);
    if ((header.flags & recording::chunk_describes) == 0) continue;

    reader.tables().for_each([&]<class Row>(const std::vector<Row>& rows) {
      if constexpr (std::is_same_v<Row, recording::Fact>) {
        for (const Row& fact : rows) {
          description.facts[fact.name] = fact.value;
          description.fact_times[fact.name] = fact.time;
        }
      } else if constexpr (recording::describes<Row>) {
        for (const Row& row : rows) description.rows.add(row);
      }
    });
  }
  if (!has_chunk) throw std::runtime_error(path + " has no intact data");
  description.damage = reader.damage();
  return description;
}

}  // namespace gpu_profile
