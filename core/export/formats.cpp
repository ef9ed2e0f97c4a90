#include "core/export/formats.hpp"

#include "core/base/text.hpp"
#include "core/export/csv/csv.hpp"
#include "core/export/folded/folded.hpp"
#include "core/export/kineto/kineto.hpp"
#include "core/export/otf2/otf2.hpp"
#include "core/export/perfetto/perfetto.hpp"
#include "core/export/pprof/pprof.hpp"
#include "core/export/sqlite/sqlite.hpp"

namespace gpu_profile::exporting {
namespace {

#ifdef WITH_PROTOZERO
constexpr auto to_perfetto_if_built = to_perfetto;
constexpr auto to_pprof_if_built = to_pprof;
#else
constexpr auto to_perfetto_if_built = nullptr;
constexpr auto to_pprof_if_built = nullptr;
#endif
constexpr std::string_view protozero_library = "the headers of protozero 1.7 or later (see docs/building.md)";

#ifdef WITH_OTF2
constexpr auto to_otf2_if_built = to_otf2;
#else
constexpr auto to_otf2_if_built = nullptr;
#endif

constexpr auto format_table = std::to_array<Format>({
    {.name = "perfetto",
     .ending = ".pftrace",
     .to_draft = to_perfetto_if_built,
     .relates_ranks = true,
     .shows_samples = true,
     .library = protozero_library},
    {.name = "kineto", .ending = "", .to_draft = to_kineto, .relates_ranks = true, .shows_samples = true},
    {.name = "sqlite", .ending = ".sqlite", .to_draft = to_sqlite},
    {.name = "csv", .ending = ".csv", .to_draft = to_csv, .to_stdout = to_csv_on_stdout},
    {.name = "otf2",
     .ending = "",
     .to_draft = to_otf2_if_built,
     .relates_ranks = true,
     .library = "OTF2 3.0 or later (libotf2-trace-dev in Debian)"},
    {.name = "pprof",
     .ending = ".pb.gz",
     .to_draft = to_pprof_if_built,
     .shows_samples = true,
     .sums_stacks = true,
     .library = protozero_library},
    {.name = "folded",
     .ending = ".folded",
     .to_draft = to_folded,
     .to_stdout = to_folded_on_stdout,
     .shows_samples = true,
     .sums_stacks = true},
});

std::string names_of_formats(bool (*picks)(const Format&)) {
  std::vector<std::string> names;
  for (const Format& format : format_table) {
    if (picks(format)) names.emplace_back(format.name);
  }
  if (names.size() < 2) return join(names, "");
  return join({names.begin(), names.end() - 1}, ", ") + " or " + names.back();
}

}  // namespace

std::span<const Format> formats() {
  return format_table;
}

std::string all_format_names() {
  return names_of_formats([](const Format& /*format*/) { return true; });
}

std::string folder_format_names() {
  return names_of_formats([](const Format& format) { return format.is_folder(); });
}

std::string stdout_format_names() {
  return names_of_formats([](const Format& format) { return format.to_stdout != nullptr; });
}

std::string stack_format_names() {
  return names_of_formats([](const Format& format) { return format.sums_stacks; });
}

}  // namespace gpu_profile::exporting
