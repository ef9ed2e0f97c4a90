#include "core/load/description_cache.hpp"

#include <mutex>
#include <set>

#include "core/base/text.hpp"
#include "core/load/memory_limit.hpp"
#include "core/recording/facts.hpp"

namespace gpu_profile {
namespace {

// This many of the latest measurements of a clock are all kept, which is minutes of chunks and hours of
// pings. A clock runs evenly, so the earlier ones are thinned out to about as many.
constexpr size_t recent_measurements = 1024;
// The loader reads from a few seconds before a window, and tracing may have begun 15 s before it.
constexpr Time remembered_before_window = 20s;

// The first always stays.
template <class Row>
void thin_out(std::vector<Row>& rows) {
  if (rows.size() < 3 * recent_measurements) return;
  const auto time_of = [](const Row& row) { return static_cast<uint64_t>(row.monotonic_ns); };
  std::ranges::stable_sort(rows, {}, time_of);
  const auto recent = rows.end() - recent_measurements;
  const uint64_t spacing = (time_of(*recent) - time_of(rows[0])) / recent_measurements + 1;
  const auto is_in_same_slot = [&, first = time_of(rows[0])](const Row& a, const Row& b) {
    return (time_of(a) - first) / spacing == (time_of(b) - first) / spacing;
  };
  rows.erase(std::unique(rows.begin(), recent, is_in_same_slot), recent);
}

// The last before the horizon stays, since it says how things stood then.
template <class Row>
void keep_last_of_old(std::vector<Row>& rows, const auto& is_old) {
  auto left = std::ranges::count_if(rows, is_old);
  std::erase_if(rows, [&](const Row& row) { return is_old(row) && --left > 0; });
}

void merge_old_losses(std::vector<recording::Loss>& losses, const auto& is_old) {
  std::map<recording::LossCause, recording::Loss> merged;
  std::erase_if(losses, [&](const recording::Loss& loss) {
    if (!is_old(loss.time)) return false;
    merged.try_emplace(loss.cause, recording::Loss{loss.time, loss.cause, 0}).first->second.count +=
        loss.count;
    return true;
  });
  for (const auto& [cause, loss] : merged) losses.push_back(loss);
}

}  // namespace

RecordingDescription DescriptionCache::describe(const std::string& path) {
  // One chunk is in hand at a time, and a refusal would make the next build read everything again.
  const MemoryLimit::Scope scope(MemoryLimit::Refuses::nothing);
  File file;
  std::optional<recording::Reader> reader;
  if (auto known = files_.extract(path)) {
    reader.emplace(path).go_to(known.mapped().last_chunk);
    // With --gpu-profile-keep, a file is written anew from time to time.
    if (reader->next() && reader->header().header_checksum == known.mapped().checksum)
      file = std::move(known.mapped());
  }
  RecordingDescription& description = file.description;
  if (description.anchors.empty()) reader.emplace(path);
  while (reader->next()) {
    add_chunk(*reader, description);
    file.last_chunk = reader->place();
    file.checksum = reader->header().header_checksum;
    thin_out(description.anchors);
    thin_out(description.rows.rows<recording::ClockSample>());
  }
  finish_description(path, *reader, description);
  return files_.emplace(path, std::move(file)).first->second.description;
}

Recordings DescriptionCache::open(const std::vector<std::string>& paths, const NodeNotes& notes) {
  const std::set<std::string> wanted(paths.begin(), paths.end());
  std::erase_if(files_, [&](const auto& file) { return !wanted.contains(file.first); });
  std::mutex mutex;
  return open_recordings(paths, notes, [&](const std::string& path) {
    const std::lock_guard lock(mutex);
    return describe(path);
  });
}

Recordings DescriptionCache::open_in_full(const std::vector<std::string>& paths,
                                          const NodeNotes& notes) const {
  return open_recordings(paths, notes, [&](const std::string& path) {
    const auto known = files_.find(path);
    const bool is_intact = known != files_.end() && !known->second.last_chunk.damage.any();
    return describe_recording(path, is_intact ? known->second.last_chunk.offset : 0);
  });
}

void DescriptionCache::forget_before(const Window& window, const Recordings& opened) {
  namespace names = recording::fact;
  for (auto& [path, file] : files_) {
    std::erase_if(file.description.rows.rows<recording::Window>(),
                  [&](const recording::Window& row) { return row.index < window.index; });
    std::erase_if(file.description.history, [&](const recording::Fact& row) {
      return (row.name == names::full || row.name == names::start_raised || row.name == names::stop_raised) &&
             parse_number<uint32_t>(row.value).value_or(1) < window.index;
    });
  }
  for (const auto& [name, source] : opened.sources) {
    const auto is_old = [&, &clock = source.clock](recording::Ticks time) {
      return clock(time) < window.span.start - remembered_before_window;
    };
    for (const std::string& path : source.paths) {
      RecordingDescription& description = files_.at(path).description;
      keep_last_of_old(description.entry_points,
                       [&](const EntryPoint& point) { return is_old(point.written); });
      keep_last_of_old(description.history, [&](const recording::Fact& row) {
        return (row.name == names::tracing_began || row.name == names::tracing_ended) && is_old(row.time);
      });
      merge_old_losses(description.rows.rows<recording::Loss>(), is_old);
    }
  }
}

}  // namespace gpu_profile
