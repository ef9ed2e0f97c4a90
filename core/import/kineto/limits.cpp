#include "core/import/kineto/limits.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <memory>

#include "core/import/kineto/events.hpp"
#include "core/import/kineto/json_syntax.hpp"
#include "core/import/kineto/values.hpp"

namespace gpu_profile::kineto {
namespace {

// One sample holds a few hundred events.
constexpr unsigned sample_size = 64U << 10;
// An event's name follows its category within this many bytes.
constexpr size_t name_reach = 256;

// What a whole file has, going by the part that was looked at.
struct Forecast {
  double bytes = 0, events = 0, kept_events = 0;

  [[nodiscard]] Forecast times(double factor) const {
    return {bytes * factor, events * factor, kept_events * factor};
  }
};

// Moves `text` behind the next `key`, and returns the string that is its value.
std::string_view next_value(std::string_view& text, std::string_view key) {
  const auto* found = static_cast<const char*>(memmem(text.data(), text.size(), key.data(), key.size()));
  text.remove_prefix(found == nullptr ? text.size() : static_cast<size_t>(found - text.data()) + key.size());
  const std::string_view colon = after_space(text);
  const std::string_view value = colon.starts_with(':') ? after_space(colon.substr(1)) : "";
  return value.starts_with('"') ? value.substr(1, value.find('"', 1) - 1) : "";
}

// Returns false at the end of the file.
bool add_sample(gzFile file, Forecast& seen) {
  std::string sample(sample_size, '\0');
  const int count = gzread(file, sample.data(), sample_size);
  if (count <= 0) return false;
  seen.bytes += count;
  for (std::string_view text(sample.data(), static_cast<size_t>(count)); !text.empty();) {
    const TraceCategory category = category_named(next_value(text, "\"cat\""));
    ++seen.events;
    std::string_view own = text.substr(0, name_reach);
    const bool kept = category == TraceCategory::call
                          ? is_kept_call(next_value(own, "\"name\""))
                          : category != TraceCategory::other && category != TraceCategory::cpu_op &&
                                category != TraceCategory::python;
    if (kept) ++seen.kept_events;
  }
  return true;
}

// From all over the file, since a trace has its kinds of events one after the other.
Forecast forecast_plain(gzFile file, uint64_t size) {
  // So many find the share of each kind to within a fraction of a percent, and take 32 MiB of reading.
  constexpr uint64_t samples = 512;
  Forecast seen;
  for (uint64_t index = 0; index < samples; ++index) {
    if (gzseek(file, static_cast<z_off_t>(size / samples * index), SEEK_SET) < 0 || !add_sample(file, seen))
      return {};
  }
  return seen.times(static_cast<double>(size) / seen.bytes);
}

// From its start, which is all that gzip gives quickly: a little of it, and more if the limits are near.
Forecast forecast_gzip(gzFile file, uint64_t size) {
  // Less than the first says too little, and more than the second takes over a few seconds.
  constexpr double least_bytes = 16 << 20, most_bytes = 1 << 30;
  for (Forecast seen; add_sample(file, seen);) {
    if (seen.bytes < least_bytes) continue;
    const Forecast whole = seen.times(static_cast<double>(size) / static_cast<double>(gzoffset(file)));
    if (seen.bytes >= most_bytes || (whole.bytes < max_trace_size && whole.events < max_kept_events))
      return whole;
  }
  return {};
}

}  // namespace

std::optional<std::string> foreseen_overrun(const std::string& path) {
  // A smaller file is read to its end, or to a limit, soon enough.
  constexpr uint64_t least_gzip_size = 4U << 20, least_plain_size = 1U << 30;
  // A forecast is not exact, and must not refuse a trace that is just within the limits.
  constexpr double margin = 1.05;
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error || size < least_gzip_size) return std::nullopt;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) return std::nullopt;
  const bool is_plain = gzdirect(file.get()) != 0;
  if (is_plain && size > max_trace_size) return too_much_json;
  if (is_plain && size < least_plain_size) return std::nullopt;

  const Forecast whole = is_plain ? forecast_plain(file.get(), size) : forecast_gzip(file.get(), size);
  const char* const basis = is_plain ? "samples of it" : "its first GiB";
  if (whole.kept_events > max_kept_events * margin)
    return fmt::format("{} (about {:.0f} million, going by {})", too_many_events, whole.kept_events / 1e6,
                       basis);
  if (whole.bytes > max_trace_size * margin)
    return fmt::format("{} (about {:.0f} GiB, going by {})", too_much_json, whole.bytes / (1 << 30), basis);
  return std::nullopt;
}

}  // namespace gpu_profile::kineto
