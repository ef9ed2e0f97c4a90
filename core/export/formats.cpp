#include "core/export/formats.hpp"

#include "core/base/text.hpp"
#include "core/export/csv/csv.hpp"
#include "core/export/kineto/kineto.hpp"
#include "core/export/perfetto/perfetto.hpp"
#include "core/export/sqlite/sqlite.hpp"

namespace gpu_profile::exporting {
namespace {

constexpr auto format_table = std::to_array<Format>({
    {"perfetto", ".pftrace", to_perfetto},
    {"kineto", "", to_kineto},
    {"sqlite", ".sqlite", to_sqlite},
    {"csv", ".csv", to_csv, to_csv_on_stdout},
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

}  // namespace gpu_profile::exporting
