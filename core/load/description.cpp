#include "core/load/description.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

namespace fact = recording::fact;

template <class Row>
void append_rows(std::vector<Row>& rows, const std::vector<Row>& added) {
  rows.insert(rows.end(), added.begin(), added.end());
}

int64_t part_of(const RecordingDescription& one) {
  return number_field(one.facts, fact::part).value_or(0);
}

void append_part(RecordingDescription& whole, const RecordingDescription& part) {
  const bool is_next = part_of(whole) < part_of(part) && part_of(whole) + 1 == part_of(part);
  for (EntryPoint point : part.entry_points) {
    point.last_event_before = std::max(point.last_event_before, whole.last_event);
    point.file = whole.paths.size();
    whole.entry_points.push_back(point);
  }
  append_rows(whole.paths, part.paths);
  append_rows(whole.history, part.history);
  append_rows(whole.anchors, part.anchors);
  for (const auto& [name, value] : part.facts) whole.facts[name] = value;
  part.rows.for_each(
      [&]<class Row>(const std::vector<Row>& rows) { append_rows(whole.rows.rows<Row>(), rows); });
  whole.last = part.last;
  whole.whole_until = std::max(whole.whole_until, part.whole_until);
  whole.last_event = std::max(whole.last_event, part.last_event);
  // Only the last file of a series may be cut, and none between them may be missing.
  whole.damage.lost_chunks +=
      part.damage.lost_chunks + (std::exchange(whole.damage.cut, part.damage.cut) || !is_next ? 1 : 0);
  whole.damage.skipped_bytes += part.damage.skipped_bytes;
}

void add_fact(const recording::Fact& row, RecordingDescription& description) {
  description.facts[row.name] = row.value;
  if (row.name == fact::whole) description.whole_until = std::max(description.whole_until, row.time);
  const bool only_latest_counts = row.name == fact::paused || row.name == fact::untimed;
  if (only_latest_counts) {
    // The one that it replaces is seldom far back.
    auto& history = description.history;
    const auto earlier = std::find_if(history.rbegin(), history.rend(),
                                      [&](const recording::Fact& other) { return other.name == row.name; });
    if (earlier != history.rend()) history.erase(std::next(earlier).base());
  }
  constexpr std::array<std::string_view, 5> each_counts{fact::tracing_began, fact::tracing_ended, fact::full,
                                                        fact::start_raised, fact::stop_raised};
  if (only_latest_counts || std::ranges::count(each_counts, row.name) > 0) description.history.push_back(row);
}

}  // namespace

void add_chunk(recording::Reader& reader, RecordingDescription& description) {
  const recording::ChunkHeader& header = reader.header();
  if (description.anchors.empty()) description.first = header.anchor;
  // Chunks from the look-back are written after later ones.
  if (header.anchor.ticks >= description.last.ticks) description.last = header.anchor;
  description.anchors.push_back(header.anchor);
  if ((header.flags & recording::chunk_stands_alone) != 0) {
    description.entry_points.push_back(
        {header.anchor.ticks, description.last_event, 0, reader.place().offset, header.sequence});
  }
  description.last_event = std::max(description.last_event, header.last);
  description.whole_until = std::max(description.whole_until, header.whole_until);
  if ((header.flags & recording::chunk_describes) == 0) return;

  reader.tables().for_each([&]<class Row>(const std::vector<Row>& rows) {
    if constexpr (std::is_same_v<Row, recording::Fact>) {
      for (const Row& row : rows) add_fact(row, description);
    } else if constexpr (recording::describes<Row>) {
      for (const Row& row : rows) description.rows.add(row);
    }
  });
}

void finish_description(const std::string& path, const recording::Reader& reader,
                        RecordingDescription& description) {
  if (description.anchors.empty()) throw std::runtime_error(path + " has no intact data");
  description.paths = {path};
  description.damage = reader.damage();
}

RecordingDescription describe_recording(const std::string& path, uint64_t checked_until) {
  RecordingDescription description;
  recording::Reader reader(path);
  reader.skip_events_before(checked_until);
  while (reader.next()) add_chunk(reader, description);
  finish_description(path, reader, description);
  return description;
}

std::vector<RecordingDescription> join_series(std::vector<RecordingDescription> descriptions) {
  std::stable_sort(descriptions.begin(), descriptions.end(),
                   [](const auto& a, const auto& b) { return part_of(a) < part_of(b); });
  std::vector<RecordingDescription> joined;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (RecordingDescription& next : descriptions) {
    const std::string series = field(next.facts, fact::series);
    const auto [place, is_new] = places.try_emplace({field(next.facts, fact::host), series}, joined.size());
    next.lacks_start = part_of(next) > 0;
    if (is_new || series.empty()) {
      joined.push_back(std::move(next));
    } else {
      append_part(joined[place->second], next);
    }
  }
  for (RecordingDescription& description : joined) {
    std::vector<recording::Anchor> anchors = std::move(description.anchors);
    std::stable_sort(anchors.begin(), anchors.end(),
                     [](const auto& a, const auto& b) { return a.ticks < b.ticks; });
    for (const recording::Anchor& anchor : anchors) description.ticks.add(anchor);
  }
  return joined;
}

}  // namespace gpu_profile
