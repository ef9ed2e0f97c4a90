#include "core/import/nsys/exports.hpp"

#include <filesystem>
#include <set>

#include "core/import/gzip_file.hpp"
#include "core/model/wording.hpp"

namespace gpu_profile::nsys {
namespace {

namespace fs = std::filesystem;
using importing::Candidate;

enum class FileKind : uint8_t { database, report, other };

FileKind kind_of_file(const std::string& path) {
  constexpr std::string_view report_magic = "NVIDIA Tegra Profiler Report";
  // What is read of a pipe would be lost to the reader of traces, and SQLite needs a file.
  if (std::error_code error; !fs::is_regular_file(path, error)) return FileKind::other;
  std::string start;
  importing::GzipFile(path).read(start, report_magic.size());
  if (start.starts_with(sqlite_magic)) return FileKind::database;
  if (start == report_magic) return FileKind::report;
  const fs::path name = importing::plain_file_name(path);
  if (name.string().starts_with("._") || start.starts_with('{') || start.starts_with('['))
    return FileKind::other;
  if (name.extension() == ".nsys-rep" || name.extension() == ".qdrep") return FileKind::report;
  return name.extension() == ".sqlite" ? FileKind::database : FileKind::other;
}

fs::path without_extension(fs::path path) {
  if (path.extension() == ".gz") path.replace_extension();
  return path.replace_extension();
}

fs::path shared_stem(const Candidate& file) {
  return without_extension(fs::absolute(file.path).lexically_normal());
}

}  // namespace

SortedFiles sort_files(const std::vector<Candidate>& candidates) {
  SortedFiles files;
  for (const Candidate& candidate : candidates) {
    const FileKind kind = kind_of_file(candidate.path);
    (kind == FileKind::database ? files.databases
     : kind == FileKind::report ? files.reports
                                : files.others)
        .push_back(candidate);
  }
  std::set<fs::path> exported;
  for (const Candidate& database : files.databases) exported.insert(shared_stem(database));
  std::erase_if(files.reports,
                [&](const Candidate& report) { return exported.contains(shared_stem(report)); });
  return files;
}

std::string how_to_export(const std::string& report) {
  const std::string path = report.starts_with('-') ? "./" + report : report;
  return report +
         " is a report of Nsight Systems, which only nsys can read. Import what this command makes of it, "
         "less "
         "--include-json if your nsys does not know that: " +
         command_text({"nsys", "export", "--type", "sqlite", "--include-json=true", "--output",
                       without_extension(path).string() + ".sqlite", path});
}

importing::Refusal not_an_export(const std::string& evidence, importing::Refusal::Cause cause) {
  return {cause, "is not an export of Nsight Systems: " + evidence +
                     ". Give the file that nsys export --type sqlite wrote"};
}

}  // namespace gpu_profile::nsys
